"""The schedules that the settings name. Between a setting and an edit in Prefect's UI, the later change stands."""

from pathlib import Path
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.schedules import CronSchedule

from schemas.errors import CyclaneError
from warehouse.home import Home


def configured_schedules(home: Home) -> dict[str, CronSchedule]:
    """By the flow's name."""
    crons = {"nightly": home.settings.nightly_cron, "live": home.settings.live_cron}
    return {flow_name: _parse(flow_name, cron) for flow_name, cron in crons.items()}


def _parse(flow_name: str, cron: str) -> CronSchedule:
    try:
        return CronSchedule(cron=cron, timezone="UTC")
    except ValueError:
        raise CyclaneError(f"{cron!r} is not a cron schedule; correct {flow_name}_cron.") from None


async def apply_if_changed(
    home: Home, client: PrefectClient, deployment_id: UUID, slug: str, schedule: CronSchedule
) -> None:
    """Gives the deployment the schedule under that slug, unless it was given the same one last time."""
    record = _record_of(home, deployment_id)
    if record.exists() and record.read_text() == schedule.cron:
        return
    own = [each for each in await client.read_deployment_schedules(deployment_id) if each.slug == slug]
    if own:
        await client.update_deployment_schedule(deployment_id, own[0].id, schedule=schedule)
    else:
        await client.create_deployment_schedules(
            deployment_id, [DeploymentScheduleCreate(schedule=schedule, slug=slug)]
        )
    record.write_text(schedule.cron)


def _record_of(home: Home, deployment_id: UUID) -> Path:
    """The file that holds the setting as it was last applied. A new server's deployment has a new id, so none."""
    return home.folder("prefect") / f"cron-{deployment_id}.txt"
