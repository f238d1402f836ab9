"""Gates as reports, and runs as files for other tools."""

CSV = "text/csv"
HTML = "text/html"
JSON_LINES = "application/x-ndjson"
MARKDOWN = "text/markdown"
XML = "application/xml"
