"""The forms in which the Prefect UI asks for a run's parameters."""

from uuid import UUID

from prefect import get_client
from prefect.client.schemas.actions import DeploymentUpdate


async def show_optional_fields(deployment_ids: list[UUID]) -> None:
    """Gives each optional parameter a plain field, which the UI would hide behind a choice of its type or None."""
    async with get_client() as client:
        for deployment_id in deployment_ids:
            deployment = await client.read_deployment(deployment_id)
            form = deployment.parameter_openapi_schema or {}
            for field in form.get("properties", {}).values():
                if "anyOf" in field:
                    _drop_none(field)
            await client.update_deployment(deployment_id, DeploymentUpdate(parameter_openapi_schema=form))


def _drop_none(field: dict) -> None:
    """Turns the JSON schema of `X | None` into that of `X`, in place."""
    alternatives = field.pop("anyOf")
    field.update(alternatives[0])
    # The UI would submit this null for an empty field, and the plain type refuses it.
    field.pop("default", None)
