# A tag vX.Y.Z drafts a release with the binaries, the images and the chart.
name: release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]
permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          # The oldest Ubuntu on offer, so that the binary needs no newer C library than users have.
          - {runner: ubuntu-22.04, platform: linux-amd64}
          - {runner: ubuntu-22.04-arm, platform: linux-arm64}
          - {runner: macos-latest, platform: darwin-arm64}
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - name: Install the oldest Rust that is supported
        run: rustup default "$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)"
      - run: cargo build --locked --release
      - name: Check the version, and try the binary
        run: |
          test "$(target/release/assay --version)" = "assay ${GITHUB_REF_NAME#v}"
          target/release/assay demo --once
      - name: Pack the binary
        run: |
          mkdir -p dist pack/completions
          cp target/release/assay LICENSE NOTICE src/results/chart/inter.LICENSE pack
          ln -s assay pack/kubectl-assay
          for shell in bash zsh fish; do pack/assay completions "$shell" >"pack/completions/assay.$shell"; done
          tar -C pack -czf "dist/assay-$PLATFORM.tar.gz" .
      - name: Pack the image
        if: runner.os == 'Linux'
        run: |
          hack/image.sh release "dist/assay-image-$PLATFORM.tar"
          gzip "dist/assay-image-$PLATFORM.tar"
      - uses: actions/upload-artifact@v4
        with: {name: "${{ matrix.platform }}", path: dist, if-no-files-found: error}

  draft:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v5
        with: {path: dist, merge-multiple: true}
      - uses: azure/setup-helm@v4
      - name: Pack the chart
        run: helm package charts/assay --destination dist --version "${GITHUB_REF_NAME#v}" --app-version "${GITHUB_REF_NAME#v}"
      - name: Draft the release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- * >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *
