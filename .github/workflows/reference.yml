# docs.rs cannot build a crate that needs MLIR, so the API reference goes to GitHub Pages.
name: Reference

on:
  push:
    branches: [main]

permissions:
  contents: read

concurrency: reference

jobs:
  build:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: make reference
      - run: echo '<meta http-equiv="refresh" content="0; url=melior_tosa/">' >target/doc/index.html
      - run: rm -f target/doc/.lock
      - uses: actions/upload-pages-artifact@v3
        with:
          path: target/doc

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment: github-pages
    steps:
      - uses: actions/deploy-pages@v4
