"""The report as users hold it: its data, and the ways to show it."""

from typing import Any, Literal, Self

from pydantic import computed_field
lazy import pandas as pd

from markov_rca.diagnosis.findings import Transition
from markov_rca.reporting.cost import TotalCost, cost_of
from markov_rca.reporting.data import ReportData
from markov_rca.reporting.formats import render
lazy from markov_rca.reporting.page import to_notebook


class Report(ReportData):
    """Why an incident happened, with the evidence."""

    @computed_field(description="The real losses, by event and by currency.")  # type: ignore[prop-decorator]
    @property
    def cost(self) -> TotalCost:
        return cost_of(self)

    def with_incident(self, **changes: Any) -> Self:
        return self.model_copy(update={"incident": self.incident.model_copy(update=changes)})

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def to_html(self) -> str:
        """A whole page that works offline."""
        return render([self], "html")

    def to_markdown(self) -> str:
        return render([self], "markdown")

    def to_csv(self) -> str:
        return render([self], "csv")

    def to_frame(self) -> pd.DataFrame:
        """The ranked transitions, a row each."""
        columns = [field.alias or name for name, field in Transition.model_fields.items()]
        return pd.DataFrame([each.model_dump() for each in self.transitions], columns=columns)

    def matrix(self, which: Literal["window", "baseline", "delta"] = "delta") -> pd.DataFrame:
        """Sources by targets, over every state."""
        frame = self.to_frame()
        states = sorted({*frame["from"], *frame["to"]})
        cells = frame.pivot(index="from", columns="to", values=which)
        return cells.reindex(index=states, columns=states).fillna(0.0)

    def __repr__(self) -> str:
        return f"<Report {self.verdict}: {self.summary!r}>"

    def __str__(self) -> str:
        return render([self], "table")

    def _repr_html_(self) -> str:
        return to_notebook(self)
