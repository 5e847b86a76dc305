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
  - Tasks:
      - binned-scatter.md
      - effects.md
      - jumps.md
      - scorecards.md
      - quantiles.md
      - maps.md
      - prediction.md
      - sorts.md
  - Your tools:
      - coming-from.md
      - r.md
      - scikit-learn.md
      - dask.md
  - Input and output:
      - data.md
      - counts.md
      - plots-and-tables.md
      - saving.md
  - Cells:
      - choosing-a-rule.md
      - intervals.md
      - voronoi.md
      - trees.md
      - forests.md
      - own-rule.md
  - Methods:
      - fits.md
      - inference.md
      - methods.md
      - stable-sequences.md
      - theory.md
  - Evidence:
      - benchmarks.md
      - agreement.md
      - papers.md
  - Look-up:
      - api.md
      - limits.md
      - architecture.md

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            filters:
              - "!^_"
              - "!^from_saved$"
            heading_level: 3
            inherited_members: true
            members_order: source
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
