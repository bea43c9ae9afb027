site_name: HyperPrism testbed
use_directory_urls: false
strict: true
hooks: [docs/layout.py]

nav:
  - Overview: README.md
  - docs/start.md
  - docs/design.md
  - docs/mobility.md
  - docs/radio.md
  - docs/learning.md
  - docs/methods.md
  - docs/studies.md
  - docs/extending.md
  - docs/validation.md
  - docs/internals.md
  - docs/settings.md
  - docs/api.md
  - results/README.md
  - CHANGELOG.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false

extra_css: [docs/site.css]

markdown_extensions: [pymdownx.highlight, pymdownx.superfences]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            inherited_members: true
            members_order: source
            separate_signature: true
            show_signature_annotations: true
