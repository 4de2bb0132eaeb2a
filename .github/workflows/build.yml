name: Build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_TERM_COLOR: always
  RUSTUP_TOOLCHAIN: "1.100"
  # Ampere. Later cards compile its kernels when they load.
  CUDA_COMPUTE_CAP: "80"

jobs:
  build:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: linux-x86_64, runner: ubuntu-24.04}
          - {name: linux-arm64, runner: ubuntu-24.04-arm}
          - {name: macos-arm64, runner: macos-15, features: metal}
          - {name: windows-x86_64, runner: windows-2025}
          - {name: linux-x86_64-cuda, runner: ubuntu-24.04, features: cuda}
    env:
      FEATURES: ${{ matrix.features }}
      PACKAGE: devcrew-local-${{ matrix.name }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v4
        with:
          node-version: 26
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - name: Install CUDA
        if: matrix.features == 'cuda'
        run: |
          curl -fsSL -o "$RUNNER_TEMP/keyring.deb" https://developer.download.nvidia.com/compute/cuda/repos/ubuntu2404/x86_64/cuda-keyring_1.1-1_all.deb
          sudo dpkg -i "$RUNNER_TEMP/keyring.deb"
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends \
            cuda-{nvcc,cudart-dev,driver-dev,nvrtc-dev}-12-6 lib{cublas,curand}-dev-12-6
          echo /usr/local/cuda-12.6/bin >>"$GITHUB_PATH"
          echo CUDA_PATH=/usr/local/cuda-12.6 >>"$GITHUB_ENV"
          # There is no driver here, so the linker takes a stub.
          echo LIBRARY_PATH=/usr/local/cuda-12.6/lib64/stubs >>"$GITHUB_ENV"
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.name }}

      - name: Lint
        run: |
          cargo fmt --check
          cargo clippy --locked --all-targets --features "$FEATURES" -- -D warnings
      # The CUDA binary does not start without a driver.
      - name: Test
        if: matrix.features != 'cuda'
        run: cargo test --locked --no-fail-fast --features "$FEATURES"
      - name: Build
        run: cargo build --locked --release --features "$FEATURES"

      - name: Package
        run: |
          mkdir -p "dist/$PACKAGE"
          cp -R README.md CHANGELOG.md LICENSE docs "dist/$PACKAGE"
          cd dist
          if [ "$RUNNER_OS" = Windows ]; then
            cp ../target/release/devcrew-local.exe "$PACKAGE"
            7z a "$PACKAGE.zip" "$PACKAGE"
          else
            cp ../target/release/devcrew-local "$PACKAGE"
            tar -czf "$PACKAGE.tar.gz" "$PACKAGE"
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.PACKAGE }}
          path: dist/${{ env.PACKAGE }}.*
          if-no-files-found: error
