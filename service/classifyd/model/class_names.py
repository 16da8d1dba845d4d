"""Classes as the keys of a JSON object, which are text whatever the type of the label."""

import json
from collections.abc import Sequence

from classifyd.tables.typed import Label


def indices_by_name(classes: Sequence[Label]) -> dict[str, int]:
    """Each class's index, under each way to write the class."""
    spellings = (json.dumps, lambda label: f"{label:g}" if type(label) is float else label, str)
    return {str(spell(label)): index for spell in spellings for index, label in enumerate(classes)}
