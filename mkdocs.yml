site_name: partreg
site_description: Regression on data-dependent partitions
theme:
  name: readthedocs
exclude_docs: "*.py"

validation:
  omitted_files: warn
  anchors: warn

nav:
  - Home: index.md
  - Start:
      - tutorial.md
      - choosing-a-rule.md
      - coming-from.md
      - data.md
  - Rules:
      - intervals.md
      - thresholds-and-boxes.md
      - voronoi.md
      - trees.md
      - own-rule.md
  - Results:
      - fits.md
      - counts.md
      - inference.md
      - effects.md
      - jumps.md
      - sorts.md
      - scorecards.md
      - plots-and-tables.md
      - saving.md
  - Other interfaces:
      - r.md
      - scikit-learn.md
      - dask.md
      - stable-sequences.md
  - Reference:
      - api.md
      - limits.md
      - benchmarks.md
      - architecture.md
      - theory.md
      - papers.md
      - agreement.md

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
