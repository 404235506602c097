"""Great Expectations' Data Docs page for a refused batch, as one file that works offline."""

import html
import re
from typing import Any

from warehouse.home import Home

# Great Expectations' own head asks outside hosts for scripts, styles and images. The page quotes values from the
# refused file, so this one lets it load and run nothing.
HEAD = """<!DOCTYPE html><meta charset="utf-8"><title>{name} is refused</title>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body {{ font: 15px system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em }}
table {{ border-collapse: collapse; margin-bottom: 1em }}
td, th {{ border: 1px solid #ccc; padding: .3em .6em; text-align: left }}
.badge {{ background: #eee; padding: 0 .3em }} .alert-danger {{ display: block; color: #a00; margin-top: .3em }}
.fa-times::before {{ content: "failed"; color: #a00; font-style: normal }}
</style><h1>{name} is refused</h1>
"""


def write_data_docs(home: Home, load_id: str, file_name: str, suite_result: Any) -> str:
    """Writes a page on the checks that failed, and returns its path within the home."""
    sections = [_section_html(result) for result in suite_result.results if not result.success]
    body = re.sub(r"(?is)<script.*?</script>", "", "".join(sections))
    page = home.folder("data-docs") / f"{load_id}.html"
    page.write_text(HEAD.format(name=html.escape(file_name)) + body, encoding="utf-8")
    return page.relative_to(home.path).as_posix()


def _section_html(failure: Any) -> str:
    """A section is headed by its first result's column, so each failure gets its own."""
    # Imported here because it takes seconds, and planning a download needs none of it.
    from great_expectations.render.renderer import ValidationResultsColumnSectionRenderer
    from great_expectations.render.view import DefaultJinjaSectionView

    section = ValidationResultsColumnSectionRenderer().render([failure]).to_json_dict()
    return DefaultJinjaSectionView().render({"section": section, "section_loop": {"index": 1}})
