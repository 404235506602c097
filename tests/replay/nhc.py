"""NHC's servers as they stood in 2023, from real captures of its list, its texts and its working decks."""

import json
import re
import tarfile
from bisect import bisect_right
from collections import defaultdict
from datetime import datetime, timedelta

from tasks.simulation import products
from tests.helpers import DATA

QUIET = '{"activeStorms": []}'


def members(path, pattern):
    with tarfile.open(DATA / path) as archive:
        for member in archive:
            if member.isfile() and (match := re.search(pattern, member.name)):
                yield match, archive.extractfile(member).read().decode()


def updated_at(storm):
    return datetime.fromisoformat(storm["lastUpdate"][:19])


def latest(timeline, time):
    """Of (time, value) pairs in order, the last at or before that time."""
    place = bisect_right(timeline, time, key=lambda pair: pair[0])
    return timeline[place - 1] if place else (datetime.min, None)


class NhcArchive:
    """Only the empty list between storms is made up, since no capture is of a quiet day."""

    def __init__(self):
        captures = []
        for _, text in members("live/nhc/CurrentStorms-2023.tar.xz", r"\.json$"):
            times = sorted(map(updated_at, json.loads(text)["activeStorms"]), reverse=True)
            captures.append((times[0], sum((times[0] - each for each in times), timedelta()), -len(times), text))
        # Of the captures of one hour, the one in which most storms have been brought up to date comes last.
        captures.sort(key=lambda each: (each[0], -each[1], -each[2]))
        self.lists = [(each[0], each[-1]) for each in captures]
        self.pages, self.texts, self.decks = defaultdict(list), defaultdict(list), defaultdict(list)
        published = {}
        for match, text in members("nhc/2020-2024/fstadv.tar.xz", r"(\w{4}2023)\.fstadv\.(\d+)"):
            stamp = " ".join(re.search(r"(\d{4}) UTC \w+ (\w+) +(\d+) (\d{4})", text).groups())
            time = published[match.groups()] = datetime.strptime(stamp, "%H%M %b %d %Y")
            self.pages[products.nhc_page_name(re.search(r"TCM((?:AT|EP|CP)\d)", text)[1])].append((time, text))
            self.texts[match[1]].append((time, text))
        for match, text in members("nhc/2020-2024/working-bdecks.tar.xz", r"/(\d+)\.(\w{4}2023)\.dat"):
            last_fix_at = datetime.strptime(max(re.findall(r", (\d{10}),", text)), "%Y%m%d%H")
            time = published.get((match[2], match[1]), last_fix_at + timedelta(hours=3))
            self.decks[f"b{match[2]}.dat"].append((time, text))
        self.numbers = set(published)
        for timeline in (*self.pages.values(), *self.texts.values(), *self.decks.values()):
            timeline.sort()

    def storm_list(self, time):
        captured_at, text = latest(self.lists, time)
        return text if time - captured_at < timedelta(hours=6) else QUIET

    def files(self, time):
        files = {"nhc-storms/CurrentStorms.json": self.storm_list(time)}
        for name, timeline in self.pages.items():
            if text := latest(timeline, time)[1]:
                files[f"nhc-storms/text/{name}"] = products.nhc_page(text)
        decks = {name: text for name, timeline in self.decks.items() if (text := latest(timeline, time)[1])}
        files |= {f"nhc/{name}": text for name, text in decks.items()}
        return files | {"nhc/": products.folder_index(sorted(decks))}

    def under_warning(self, time):
        """The ids of the storms with an advisory in the last 6 h, by the texts or by the list."""
        recent = time - timedelta(hours=6)
        ids = {name for name, timeline in self.texts.items() if latest(timeline, time)[0] > recent}
        ids |= {each["id"] for each in json.loads(self.storm_list(time))["activeStorms"] if updated_at(each) > recent}
        return {name.upper() for name in ids}

    def gaps(self, time):
        """The ids of the storms whose current advisory the archive lacks, in its texts or in its captures."""
        recent = time - timedelta(hours=6)
        listed = json.loads(self.storm_list(time))["activeStorms"]
        ids = {
            each["id"]
            for each in listed
            if (each["id"], (each["forecastAdvisory"] or {}).get("advNum")) not in self.numbers
        }
        for name, timeline in self.texts.items():
            published_at, text = latest(timeline, time)
            is_unlisted = published_at > recent and name not in {each["id"] for each in listed}
            is_broken_off = time - timedelta(days=1) < published_at <= recent and "NEXT ADVISORY" in text
            if is_unlisted or is_broken_off:
                ids.add(name)
        return {name.upper() for name in ids}
