"""Tables of text or spreadsheet cells, and the dialects of them that exporters write."""
