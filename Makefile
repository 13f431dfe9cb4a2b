# Every target sets up what it needs in a local virtual environment. See docs/development.md.

PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
export ORT_DISABLE_TELEMETRY := 1

SOURCES := pyproject.toml meson.build meson.options $(shell find pkg -type f ! -name '*.pyc')
INSTALL := $(BIN)/pip install --quiet --no-build-isolation --no-deps
PYTEST := $(BIN)/python -m pytest -q -n 2
LIGHT := --ignore tests/peers
EACH_ISA := for isa in $$($(BIN)/python -c 'import planewise; planewise.show_config()' | sed -n 's/^supported://p' | tr -d ,)
needs = $(addprefix $(VENV)/.has-,$(1))

.PHONY: test demo test-peers test-huge test-aarch64 test-install sanitize lint docs figures league league-arm \
	bench bench-quick bench-compare bench-publish bench-history clean
.PRECIOUS: $(VENV)/.has-%

test: $(call needs,planewise test)
	$(BIN)/python -c 'import planewise; planewise.show_config()'
	$(EACH_ISA); do echo "PLANEWISE_ISA=$$isa"; PLANEWISE_ISA=$$isa $(PYTEST) $(LIGHT) || exit; done

demo: $(call needs,planewise demo)
	$(BIN)/python docs/examples/demo.py build/demo.png

test-peers: $(call needs,planewise test peers)
	$(EACH_ISA); do echo "PLANEWISE_ISA=$$isa"; PLANEWISE_ISA=$$isa $(PYTEST) tests/peers -m "not (huge or portable)" || exit; done
	$(PYTEST) tests/peers -m portable

test-huge: $(call needs,planewise test)
	$(BIN)/python -m pytest -q -m huge tests/test_huge.py

ifneq ($(filter aarch64 arm64,$(shell uname -m)),)
test-aarch64: test
else
test-aarch64: $(call needs,build)
	tests/aarch64/run.sh $(abspath build/aarch64) -q -n 2 $(LIGHT) -m "not (huge or portable)"
endif

test-install: $(call needs,package)
	tests/install.sh

# The baseline alone, as the others take too long to build. The fenced tests cover their loops.
# Left out are the checks that would keep constants from folding, and so multiply the build time.
SANITIZE := -fsanitize=address,undefined -fno-sanitize-address-use-after-scope \
	-fno-sanitize=null,alignment,pointer-overflow,object-size --param=asan-instrumentation-with-call-threshold=0
sanitize: $(call needs,build test)
	CFLAGS='$(SANITIZE)' LDFLAGS='$(SANITIZE)' $(INSTALL) --upgrade --target build/sanitize/site \
		-Cbuild-dir=build/sanitize/meson -Csetup-args=-Doptimization=1 -Csetup-args=-Dinstruction_sets=baseline .
	export PYTHONPATH=$(abspath build/sanitize/site) ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
		UBSAN_OPTIONS=halt_on_error=1 LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so.6)"; \
	$(PYTEST) --capture=sys $(LIGHT)

lint: $(call needs,lint docs test)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $$(find pkg asv_benchmarks/league -name '*.pyx' -o -name '*.px[di]')
	$(BIN)/mypy

docs: $(call needs,planewise docs)
	$(BIN)/python -m doctest README.md
	$(BIN)/sphinx-build -q -W -b doctest docs build/doctest
	$(BIN)/sphinx-build -q -W -b html docs build/html

figures: $(call needs,planewise demo)
	$(BIN)/python docs/figures/draw.py

LEAGUE := cd asv_benchmarks && $(BIN)/python -m league
league: $(call needs,planewise test league)
	$(LEAGUE) layers --threads 1 --budget 0.02 --write ../docs/results
	$(LEAGUE) layers --threads 2 --budget 0.02 --write ../docs/results
	export PLANEWISE_ISA=avx2; $(LEAGUE) layers --threads 1 --budget 0.02 --label=-avx2 --write ../docs/results
	export PLANEWISE_ISA=avx2; $(LEAGUE) layers --threads 2 --budget 0.02 --label=-avx2 --write ../docs/results
	$(LEAGUE) breadth --threads 2 --rounds 1 --budget 0.004 --write ../docs/results
	$(LEAGUE) sweep --threads 2 --rounds 1 --budget 0.004 --seed $(or $(SEED),31) --write ../docs/results
	$(LEAGUE).scaling > ../docs/results/scaling.md
	$(LEAGUE).duels > ../docs/results/duels.md
	export PLANEWISE_ISA=avx2; $(LEAGUE).duels --budget 0.02 --only 'large|cliffs|missing|statis' > ../docs/results/duels-avx2.md
	export PLANEWISE_ISA=avx2 OPENCV_CPU_DISABLE=AVX512-SKX,AVX512-ICL; \
		$(LEAGUE).duels --budget 0.02 --only 'median 3x3' > ../docs/results/medians-avx2.md
	$(LEAGUE).busy > ../docs/results/busy.md
	$(LEAGUE).networks $(WEIGHTS) > ../docs/results/networks.md

# Besides what tests/aarch64/run.sh needs: g++-aarch64-linux-gnu qemu-user llvm-22
league-arm: $(call needs,build test)
	tests/aarch64/run.sh $(abspath build/aarch64)
	[ -f build/aarch64/peers/site/acl.so ] || asv_benchmarks/league/arm/setup.sh $(abspath build/aarch64)
	$(LEAGUE).arm $(abspath build/aarch64) > ../docs/results/arm.md
	$(LEAGUE).arm $(abspath build/aarch64) --agreement > ../docs/results/arm-agreement.md

# Hosted runners change their hostname, so give each kind a fixed MACHINE.
MACHINE ?= $(shell uname -n)
COMMITS ?= HEAD^!
BASE ?= HEAD~1
HEAD ?= HEAD
FACTOR ?= 1.5
ASV := cd asv_benchmarks && $(BIN)/asv
ONLY = $(if $(BENCH),--bench "$(BENCH)")
STEADIEST := --bench "time_call.*'1', 'plan'"
MEASURE := --machine '$(MACHINE)' --launch-method forkserver --show-stderr
INTRODUCE := $(ASV) machine --yes > /dev/null && $(BIN)/python machine.py '$(MACHINE)'

bench: $(call needs,bench)
	$(INTRODUCE)
	$(ASV) run $(MEASURE) $(ONLY) '$(COMMITS)'

bench-quick: $(call needs,bench)
	$(INTRODUCE)
	$(ASV) run $(MEASURE) --dry-run $(or $(ONLY),$(STEADIEST)) 'HEAD^!'

bench-compare: $(call needs,bench)
	$(INTRODUCE)
	$(ASV) continuous $(MEASURE) --factor $(FACTOR) --interleave-rounds -a rounds=3 \
		$(or $(ONLY),$(STEADIEST)) '$(BASE)' '$(HEAD)'

bench-publish: $(call needs,bench)
	$(ASV) publish

bench-history: $(call needs,bench)
	asv_benchmarks/history.sh $(MAKE) bench

clean:
	rm -rf $(VENV) build asv_benchmarks/.asv/env asv_benchmarks/.asv/html

$(VENV)/.has-pip:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet 'pip>=25.1'
	touch $@

$(VENV)/.has-planewise: $(SOURCES) $(call needs,build)
	@echo "Compiling planewise, which takes a few minutes the first time."
	$(INSTALL) --force-reinstall -Cbuild-dir=$(VENV)/meson $(SETUP_ARGS) .
	touch $@

$(VENV)/.has-%: pyproject.toml $(VENV)/.has-pip
	$(BIN)/pip install --quiet --group $*
	touch $@
