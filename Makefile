CORPUS ?= ../shared
TOOLS := .tools
PYTHON := $(TOOLS)/venv/bin/python
VENV := $(TOOLS)/venv/installed
MATURIN := $(TOOLS)/maturin/bin/maturin
ACTIONLINT := $(TOOLS)/actionlint/bin/actionlint
RESNET := $(TOOLS)/models/resnet18.safetensors
MINILM := $(TOOLS)/models/minilm.onnx
OPTIMIZED := $(TOOLS)/models/minilm_O2.onnx
SMOLLM := $(addprefix $(TOOLS)/models/smollm2/,config.json tokenizer.json model.safetensors)
PROMPT ?= The tallest mountain on Earth is
EXPORTS ?= $(TOOLS)/exports
FLOATS ?= $(TOOLS)/floats
PROGRAMS := cargo build --release -p resnet18 -p tosa-cli

.PHONY: demo test install test-api setup lint resnet18 llama conformance valgrind bench test-install dist test-dist test-arm reference lint-workflows expected-values setup-mlir19 test-mlir19 lint-mlir19

demo: setup
	@cargo run -p melior-tosa --example demo

test: setup
	cargo test

install: setup
	cargo install --locked --path cli --target-dir $(or $(CARGO_TARGET_DIR),target) $(if $(PREFIX),--root $(PREFIX))

test-api: setup
	cargo test --quiet --manifest-path scripts/api_check/Cargo.toml
	scripts/check_api.sh
	cargo test --test it -- --ignored do_not_compile

setup:
	@scripts/setup.sh

lint: setup $(VENV)
	cargo fmt --all --check
	cargo check
	cargo clippy --all-targets -- -D warnings
	cargo clippy -p tosa-bench -p llama -p resnet18 --features tosa-bench/peer -- -D warnings
	cd scripts/api_check && cargo fmt --check && cargo clippy --all-targets -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --no-deps
	$(PYTHON) -m ruff check --no-cache scripts benches
	$(PYTHON) -m ruff format --no-cache --check scripts benches
	$(PYTHON) -m mypy --strict --ignore-missing-imports --cache-dir $(TOOLS)/mypy scripts benches/*.py

resnet18: setup $(RESNET)
	cargo run --release -p resnet18 -- $(RESNET) -o target/resnet18.mlirbc

llama: setup $(SMOLLM)
	cargo run --release -p llama -- $(TOOLS)/models/smollm2 "$(PROMPT)"

conformance: setup $(VENV) $(RESNET) $(MINILM) $(OPTIMIZED) $(EXPORTS)/made $(FLOATS)/made
	CORPUS=$(abspath $(CORPUS)) cargo test --test it -- --ignored --nocapture conformance::
	$(PROGRAMS)
	$(PYTHON) scripts/conformance/main.py $(CORPUS) $(EXPORTS) $(FLOATS) $(RESNET) $(MINILM) $(ONLY)

valgrind: setup
	PROPTEST_CASES=5 cargo test --config 'target."cfg(unix)".runner="$(CURDIR)/scripts/valgrind.sh"' \
		--test it -- builders:: constants:: edit:: every_op:: graphs:: jit:: lifetimes:: modules:: plans::

bench: setup $(VENV) $(RESNET) $(EXPORTS)/made $(FLOATS)/made
	$(PROGRAMS)
	$(PYTHON) benches/run.py $(CORPUS) $(RESNET) $(EXPORTS) $(FLOATS) $(ONLY)

test-install: setup
	scripts/test_install.sh

dist: setup $(MATURIN)
	scripts/dist.sh $(dir $(MATURIN))python

test-dist: dist
	scripts/test_dist.sh

test-arm:
	scripts/test_arm.sh

reference: setup
	RUSTDOCFLAGS="-D warnings" cargo doc --no-deps -p melior-tosa -p onnx-to-tosa -p tflite-to-tosa

lint-workflows: $(ACTIONLINT)
	$(ACTIONLINT) .github/workflows/*.yml

# The newest ONNX is needed here, which Arm's tools do not take.
expected-values: setup
	python3 -m venv $(TOOLS)/peers
	$(TOOLS)/peers/bin/pip install --quiet onnx==1.24.0 onnxruntime==1.32.0 ai-edge-litert==2.4.1
	PYTHON=$(abspath $(TOOLS))/peers/bin/python \
		cargo test --test it -- --ignored --nocapture renew_the_expected_outputs

setup-mlir19:
	@scripts/setup.sh 19

test-mlir19: setup-mlir19
	cd compat/mlir19 && cargo test && cargo run --example int8
	scripts/check_api.sh 19

lint-mlir19: setup-mlir19
	cd compat/mlir19 && cargo fmt --check && cargo clippy --all-targets -- -D warnings

$(VENV): scripts/requirements.txt
	python3 -m venv $(TOOLS)/venv
	$(PYTHON) -m pip install --quiet -r $<
	touch $@

$(MATURIN):
	python3 -m venv $(TOOLS)/maturin
	$(@D)/pip install --quiet --disable-pip-version-check maturin==1.17.3

$(ACTIONLINT):
	micromamba create -q -y -p $(abspath $(TOOLS))/actionlint --override-channels -c conda-forge actionlint

$(EXPORTS)/made: | $(VENV)
	$(PYTHON) $(CORPUS)/models/make.py $(EXPORTS)
	touch $@

$(FLOATS)/made: | $(VENV)
	$(PYTHON) $(CORPUS)/quantize/make.py $(FLOATS)
	touch $@

$(RESNET): URL = timm/resnet18.a1_in1k/resolve/main/model.safetensors
$(MINILM): URL = Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx
$(OPTIMIZED): URL = sentence-transformers/all-MiniLM-L6-v2/resolve/main/onnx/model_O2.onnx
$(SMOLLM): URL = HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main/$(@F)
$(RESNET) $(MINILM) $(OPTIMIZED) $(SMOLLM):
	curl --fail --silent --show-error --location --create-dirs --output $@.part https://huggingface.co/$(URL)
	mv $@.part $@
