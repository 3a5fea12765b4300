site_name: hedgerow
theme: readthedocs
extra_css: [site.css]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences  # Shows the name of an example's file above it.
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
  - Start:
      - index.md
      - install.md
      - tutorial.md
  - Jobs:
      - prices.md
      - retailer.md
      - hubs.md
      - models.md
      - challengers.md
      - morning.md
      - streams.md
  - Topics:
      - tables.md
      - files.md
      - arrays.md
      - distributions.md
      - intervals.md
      - context.md
      - evaluate.md
      - totals.md
      - report.md
      - explain.md
      - compare.md
      - state.md
      - rules.md
      - extending.md
  - Other libraries:
      - nixtla.md
      - scikit-learn.md
      - river.md
      - sktime.md
      - spark.md
      - opera.md
  - Reference:
      - glossary.md
      - command-line.md
      - reference.md
      - table-reference.md
      - timing-reference.md
      - file-reference.md
      - hub-reference.md
      - compare-reference.md
      - alerts.md
      - state-reference.md
      - format.md
  - Theory and measurements:
      - auto.md
      - guarantees.md
      - accuracy.md
      - performance.md
