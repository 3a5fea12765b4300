site_name: hedgerow
theme: readthedocs
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - index.md
  - Your data: [tables.md, distributions.md, arrays.md, command-line.md, files.md]
  - Jobs: [state.md, streams.md, hubs.md, report.md, compare.md]
  - Other libraries: [nixtla.md, scikit-learn.md, river.md, sktime.md, spark.md]
  - Rules: [rules.md, auto.md, guarantees.md, extending.md]
  - Measurements: [accuracy.md, performance.md]
  - Look-up: [reference.md, format.md]
