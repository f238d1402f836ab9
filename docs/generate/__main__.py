import argparse
import sys
from pathlib import Path

from docs.generate.pages import fields_without_a_row, filled, manual
from docs.generate.table import BadBlock


def main() -> None:
    parser = argparse.ArgumentParser("python -m docs.generate", description="Fill the manual's tables.")
    parser.add_argument("pages", nargs="*", type=Path, default=manual(), help="by default, all of docs/")
    for page in parser.parse_args().pages:
        text = page.read_text(encoding="utf-8")
        try:
            fresh = filled(text)
        except BadBlock as error:
            sys.exit(f"{page}: {error}")
        if fresh != text:
            page.write_text(fresh, encoding="utf-8")
            print(f"Filled {page}")
    if missing := fields_without_a_row(page.read_text(encoding="utf-8") for page in manual()):
        print(f"No table has these fields: {', '.join(missing)}", file=sys.stderr)


if __name__ == "__main__":
    main()
