from pydantic import BaseModel, ConfigDict, Field, field_validator

from desk.models import Status


class Settings(BaseModel):
    model_config = ConfigDict(validate_assignment=True)

    page_size: int = 10
    urgent_from: int = 4


class NewTicket(BaseModel):
    title: str = Field(min_length=3)
    priority: int = Field(ge=1, le=9)
    tags: list[str] = []

    @field_validator("tags")
    @classmethod
    def tidy(cls, tags):
        tidied = {tag.strip().lower() for tag in tags}
        return sorted(tidied)


class ShownTicket(NewTicket):
    model_config = ConfigDict(from_attributes=True)

    id: int
    hours: int
    status: Status
    agent_id: int | None
