"""Prints docs/config.md from the schema: `make docs`."""

import json

from crfocr.config import config_keys

INTRODUCTION = """\
# Config keys

<!-- Made by `make docs` from crfocr/config.py. -->

A config is a YAML file. Only `data.train`, or `data.render.fonts`, is required:

```yaml
data:
  train: labels.csv
```

Paths in a file are relative to that file. Paths after `--set KEY=VALUE` are relative to the working
directory. Write a list as `--set 'model.features=[label, pixel]'`; `null` gives a key its default.
`--config` also takes the name of a file in [configs/](../configs).

| Key | Default | Range | Meaning |
|---|---|---|---|"""
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<", "multiple_of": "in steps of"}


def page():
    lines = [INTRODUCTION]
    for key, field in config_keys().items():
        default = f"`{json.dumps(field.default).strip(chr(34))}`"
        bounds = [
            f"{sign} {getattr(rule, name)}"
            for rule in field.metadata
            for name, sign in BOUNDS.items()
            if hasattr(rule, name)
        ]
        meaning = " ".join(field.description.split())
        lines.append(f"| `{key}` | {default} | {', '.join(bounds)} | {meaning} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(page())
