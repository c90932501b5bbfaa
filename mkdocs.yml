site_name: widefit
site_description: Prediction from wide data
strict: true
use_directory_urls: false  # The built site then opens from disk.
exclude_docs: "*.py"

theme:
  name: readthedocs
  highlightjs: false  # It would be fetched from the network.
  navigation_depth: 2
extra_css: [manual.css]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # The package imports its names lazily, and related estimators assemble their docstrings from shared parts.
            force_inspection: true
            extensions: [docs/types_in_words.py]
            docstring_style: numpy
            docstring_section_style: list
            show_if_no_docstring: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_labels: false
            merge_init_into_class: true
            inherited_members: true
            filters:  # What scikit-learn documents, the Attributes sections have, or only widefit calls.
              - "!^_|_$"
              - "!^(set_.*|get_.*|score|families|[A-Z_]+)$"
              - "!^(fit_on|record|chosen|tuning_curve|account|members|described|headline|held_out|takes|suits|takes_compact)$"

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/numbers.md
      - tutorials/classes.md
      - tutorials/survival.md
      - tutorials/counts.md
      - tutorials/spectra.md
      - tutorials/genotypes.md
  - Guides:
      - choosing.md
      - switching.md
      - comparing.md
      - discoveries.md
      - genomes.md
      - reading.md
      - studies.md
      - planning.md
  - Methods:
      - models.md
      - linear.md
      - trees.md
      - auto.md
      - additive.md
  - Reference:
      - reference/comparing.md
      - reference/estimators.md
      - reference/linear.md
      - reference/trees.md
      - reference/others.md
      - reference/studies.md
      - reference/plots.md
      - formats.md
  - Background:
      - performance.md
      - reproduction.md
      - findings.md
      - architecture.md
