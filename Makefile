# A thin front: sets up what is missing, then calls pqtls. Works with GNU make 3.81.

SCENARIO_OPTIONS := KEM SIG LINK MODE CHAIN N OUT PROVIDER SERVER_PROVIDER FILE LANES SEED SHARD DRY_RUN
NOT_YET := HOSTS ARCH
OPTIONS := $(SCENARIO_OPTIONS) $(NOT_YET) ONLY PYTHON

# An option counts only on the command line: names such as N and MODE are common in environments.
on_command_line = $(findstring command line,$(origin $1))
# Its text is never expanded, by make or by the shell: it reaches a recipe in MAKE_OPTION_<name>.
define take
export MAKE_OPTION_$1 := $$(if $$(call on_command_line,$1),$$(value $1))
unexport $1
endef
$(foreach name,$(OPTIONS),$(eval $(call take,$(name))))
flag = $(if $(MAKE_OPTION_$1),$2"$$MAKE_OPTION_$1")

$(foreach name,$(NOT_YET),$(if $(MAKE_OPTION_$(name)),$(error $(name) is not supported yet)))

# A misspelt option would measure something else. A parent make hands its own variables down.
ifeq ($(MAKELEVEL),0)
UNKNOWN := $(foreach name,$(filter-out $(OPTIONS),$(.VARIABLES)),$(if $(call on_command_line,$(name)),$(name)))
$(if $(strip $(UNKNOWN)),$(error Unknown option $(strip $(UNKNOWN)). `make help` lists the options))
endif

YES := 1 yes true
$(if $(filter-out $(YES) 0 no false,$(MAKE_OPTION_DRY_RUN)),$(error DRY_RUN takes 1 or 0))
FROM_ENVIRONMENT = $(strip $(foreach name,KEM SIG LINK HOSTS,$(if $(filter environment,$(origin $(name))),$(name))))

MAKE_VENV := sh tools/python.sh tools/make_venv.py

.PHONY: help scenario dashboard images test lint benchmark clean venv venv-dev
.NOTPARALLEL:

help:
	@echo 'make scenario KEM=mlkem768 SIG=falcon1024   measure handshakes'
	@echo 'make scenario FILE=scenarios/quick.yaml     run a scenario file'
	@echo '    LINK=rtt=50ms,loss=1%  MODE=  CHAIN=  N=  OUT=  LANES=  SEED=  SHARD=1/4'
	@echo '    PROVIDER=  SERVER_PROVIDER=  DRY_RUN=1'
	@echo 'make dashboard                              open every run under results/ in a browser'
	@echo 'make images                                 build the image if its sources have changed'
	@echo 'make test                                   run the tests'
	@echo 'make lint                                   check the Python, the shell and the C'
	@echo 'make benchmark [ONLY=name]                  measure the testbed itself'
	@echo 'make clean                                  remove images, .venv and caches; never results'
	@echo 'PYTHON=path chooses the interpreter of a new .venv. The command itself is .venv/bin/pqtls.'

scenario: venv
	$(if $(FROM_ENVIRONMENT),$(warning Not taken from the environment: $(FROM_ENVIRONMENT). Options go after `make scenario`))
	@exec .venv/bin/pqtls run \
	  $(call flag,KEM,--kem=) $(call flag,SIG,--sig=) $(call flag,LINK,--link=) \
	  $(call flag,MODE,--mode=) $(call flag,CHAIN,--chain=) $(call flag,N,-n ) \
	  $(call flag,OUT,--out=) $(call flag,LANES,--lanes=) $(call flag,SEED,--seed=) \
	  $(call flag,SHARD,--shard=) $(call flag,PROVIDER,--provider=) \
	  $(call flag,SERVER_PROVIDER,--server-provider=) \
	  $(if $(filter $(YES),$(MAKE_OPTION_DRY_RUN)),--dry-run) $(call flag,FILE,-- )

dashboard: venv
	@exec .venv/bin/pqtls dashboard

images: venv
	@exec .venv/bin/pqtls images

test: venv-dev
	@exec .venv/bin/python -m pytest

lint: venv-dev
	@exec .venv/bin/python tools/lint.py

benchmark: venv-dev
	@set -f; exec .venv/bin/python -m benchmarks $$MAKE_OPTION_ONLY

# build/ and dist/ do not go whole: OUT may have put results there.
clean: venv
	@.venv/bin/pqtls clean
	rm -rf .venv pqtls.egg-info build/mypy build/lib build/bdist.* build/venv.lock
	rm -rf .hypothesis .mypy_cache .pytest_cache .ruff_cache */__pycache__ tests/*/__pycache__
	@rmdir build 2>/dev/null || true

venv:
	@$(MAKE_VENV) requirements.txt

venv-dev:
	@$(MAKE_VENV) requirements.txt requirements-dev.txt
