"""The HTTP interface: one blueprint for each resource. Only this package knows HTTP."""
