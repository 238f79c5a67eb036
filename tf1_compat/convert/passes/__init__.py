"""From a flat graph of plain nodes to a blueprint."""
