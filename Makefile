# A thin front: sets up what is missing, then calls pqtls. Works with GNU make 3.81.

# From the list of axes. `make generate` writes these three lines.
AXIS_OPTIONS := KEM SIG LINK MODE CHAIN CIPHER RESPONSE CLIENT SERVER_STACK TRANSPORT PADDING RETRY CLIENT_CHAIN SESSIONS
AXIS_FLAGS = $(call flag,KEM,--kem=) $(call flag,SIG,--sig=) $(call flag,LINK,--link=) $(call flag,MODE,--mode=) $(call flag,CHAIN,--chain=) $(call flag,CIPHER,--cipher=) $(call flag,RESPONSE,--response=) $(call flag,CLIENT,--client=) $(call flag,SERVER_STACK,--server-stack=) $(call flag,TRANSPORT,--transport=) $(call flag,PADDING,--padding=) $(call flag,RETRY,--retry=) $(call flag,CLIENT_CHAIN,--client-chain=) $(call flag,SESSIONS,--sessions=)
AXIS_EXAMPLES := '    LINK=rtt=50ms,loss=1%  MODE=mutual+resumed  CHAIN=web  CIPHER=chacha20' '    RESPONSE=100kB  CLIENT=chromium  SERVER_STACK=rustls  TRANSPORT=tcp,quic' '    PADDING=3600B  RETRY=off,on  CLIENT_CHAIN=intermediate' '    SESSIONS=tickets,cache'

SCENARIO_OPTIONS := $(AXIS_OPTIONS) N OUT PROVIDER SERVER_PROVIDER FILE LANES SEED SHARD DRY_RUN
SCENARIO_OPTIONS += HOSTS ALGORITHM CLIENT_SIG CHAIN_KEY CHAIN_ROOT SERVER SERVER_NAME CA
SCENARIO_OPTIONS += EXPECT DEADLINE TIMEOUT ALL_ROWS
SCENARIO_OPTIONS += CLIENT_CERT CLIENT_KEY CLIENT_CHAIN_KEY CLIENT_CHAIN_ROOT
BENCH_OPTIONS := AEAD BUDGET METER POWER RADIO MESSAGE TARGET
CAPACITY_OPTIONS := CORES P99 RATE RESUMED
CAPACITY_SHARES := KEM SIG LINK MODE CHAIN CIPHER RESPONSE SERVER_STACK OUT PROVIDER FILE SEED HOSTS
CAPACITY_SHARES += ALGORITHM CLIENT_SIG CHAIN_KEY CHAIN_ROOT EXPECT SERVER
CAPACITY_SHARES += CLIENT_CHAIN CLIENT_CHAIN_KEY CLIENT_CHAIN_ROOT SESSIONS
OPTIONS := $(SCENARIO_OPTIONS) $(BENCH_OPTIONS) $(CAPACITY_OPTIONS) ARCH IMAGE ONLY PYTHON

# An option counts only on the command line: names such as N and MODE are common in environments.
on_command_line = $(findstring command line,$(origin $1))
# Its text is never expanded, by make or by the shell: it reaches a recipe in MAKE_OPTION_<name>.
define take
export MAKE_OPTION_$1 := $$(if $$(call on_command_line,$1),$$(value $1))
unexport $1
endef
$(foreach name,$(OPTIONS),$(eval $(call take,$(name))))
flag = $(if $(MAKE_OPTION_$1),$2"$$MAKE_OPTION_$1")

define NEW_LINE


endef

# $(call only_for,OPTION,GOALS): elsewhere the option would be ignored.
only_for = $(if $(MAKE_OPTION_$1),$(if $(filter $2,$(MAKECMDGOALS)),,$(error $1 would be ignored.$(NEW_LINE)$1 is an option of: $2)))
$(call only_for,ARCH,images)
$(call only_for,IMAGE,images)
$(call only_for,HOSTS,scenario capacity deploy bench doctor)
$(call only_for,BUDGET,bench capacity)
$(foreach name,$(filter-out BUDGET,$(BENCH_OPTIONS)),$(call only_for,$(name),bench))
$(foreach name,$(CAPACITY_OPTIONS),$(call only_for,$(name),capacity))
ifneq ($(filter capacity,$(MAKECMDGOALS)),)
$(foreach name,$(filter-out $(CAPACITY_SHARES),$(SCENARIO_OPTIONS)),$(call only_for,$(name),scenario))
endif
ifneq ($(filter bench,$(MAKECMDGOALS)),)
$(foreach name,$(filter-out KEM SIG OUT HOSTS ALGORITHM FILE,$(SCENARIO_OPTIONS)),$(call only_for,$(name),scenario))
endif
ifneq ($(filter deploy,$(MAKECMDGOALS)),)
$(if $(MAKE_OPTION_HOSTS),,$(error Name the hosts:$(NEW_LINE)make deploy HOSTS=user@client,user@server or HOSTS=hosts.yaml))
endif

# A misspelt option would measure something else. A parent make hands its own variables down.
ifeq ($(MAKELEVEL),0)
UNKNOWN := $(foreach name,$(filter-out $(OPTIONS),$(.VARIABLES)),$(if $(call on_command_line,$(name)),$(name)))
$(if $(strip $(UNKNOWN)),$(error Unknown option $(strip $(UNKNOWN)).$(NEW_LINE)`make help` lists the options))
endif

YES := 1 yes true
$(foreach name,DRY_RUN ALL_ROWS,$(if $(filter-out $(YES) 0 no false,$(MAKE_OPTION_$(name))),$(error $(name) takes 1 or 0)))
FROM_ENVIRONMENT = $(strip $(foreach name,KEM SIG LINK HOSTS,$(if $(filter environment,$(origin $(name))),$(name))))
warn_of_environment = $(if $(FROM_ENVIRONMENT),$(warning Not taken from the environment: $(FROM_ENVIRONMENT).$(NEW_LINE)Options go after `make $@`))

MAKE_VENV := sh tools/python.sh -S tools/make_venv.py

.PHONY: help doctor scenario capacity bench deploy dashboard images test test-all lint generate benchmark clean venv venv-dev
.NOTPARALLEL:

help:
	@echo 'make doctor [HOSTS=]                 check this machine or two hosts; no build'
	@echo 'make scenario KEM=mlkem768 SIG=falcon1024   measure handshakes'
	@echo 'make scenario FILE=scenarios/quick.yaml     run a scenario file'
	@echo 'make scenario FILE=results/old OUT=new      repeat a run or an archive'
	@printf '%s\n' $(AXIS_EXAMPLES)
	@echo '    N=  OUT=  LANES=  SEED=  SHARD=1/4  DRY_RUN=1  ALL_ROWS=1'
	@echo '    DEADLINE=2s                      give the share that misses a deadline'
	@echo '    TIMEOUT=30s                      when to give an attempt up'
	@echo '    EXPECT="round_trips<=1"          fail unless every cell meets these rules'
	@echo '    CLIENT_SIG=  CHAIN_KEY=  CHAIN_ROOT=  PROVIDER=  SERVER_PROVIDER='
	@echo '    CLIENT_CHAIN_KEY=  CLIENT_CHAIN_ROOT=   those of your own CLIENT_CHAIN'
	@echo '    ALGORITHM=folder                 your own KEM or signature, as C sources'
	@echo '    HOSTS=user@client,user@server    between two machines; or a hosts file'
	@echo '    SERVER=host:443                  against your own server'
	@echo '    SERVER_NAME=  CA=                its name, and the roots to trust'
	@echo '    CLIENT_CERT=  CLIENT_KEY=        with a client certificate for it'
	@echo 'make capacity [KEM= SIG=]            handshakes a second, and cores for a load'
	@echo '    CORES=1  P99=100ms  BUDGET=20s  RATE=10000  RESUMED=50%  EXPECT=  HOSTS='
	@echo '    OUT=  FILE=  LINK=  MODE=  CHAIN=  CIPHER=  RESPONSE=  SERVER_STACK='
	@echo '    CLIENT_CHAIN=  SESSIONS='
	@echo 'make bench [KEM= SIG=]               time, cycles, memory and energy on a device'
	@echo '    AEAD=  ONLY=  BUDGET=2s  METER=  POWER=1.2W  RADIO=0.8uJ/B  OUT=  HOSTS='
	@echo '    ALGORITHM=  MESSAGE=64kB'
	@echo '    FILE=roma-2021                   the scenario of a paper'
	@echo '    TARGET=rp2040                    on an emulated microcontroller'
	@echo 'make deploy HOSTS=                   check two machines and send them the image'
	@echo 'make dashboard                       open every run under results/ in a browser'
	@echo 'make images                          build images whose sources have changed'
	@echo '    ARCH=arm64  IMAGE=lab,bench'
	@echo 'make test                            run the quick tests, as any user'
	@echo 'make test-all                        run every test, as root'
	@echo 'make lint                            check the Python, the shell and the C'
	@echo 'make generate                        write the files that come from the code'
	@echo 'make benchmark [ONLY=name]           measure the testbed itself'
	@echo 'make clean                           remove images, .venv, caches; never results'
	@echo 'PYTHON=path chooses the interpreter of a new .venv.'
	@echo 'The command itself is .venv/bin/pqtls.'

doctor:
	@exec sh tools/doctor.sh $(call flag,HOSTS,--hosts=)

scenario: venv
	$(warn_of_environment)
	@exec .venv/bin/pqtls run $(AXIS_FLAGS) $(call flag,N,-n ) \
	  $(call flag,OUT,--out=) $(call flag,LANES,--lanes=) $(call flag,SEED,--seed=) \
	  $(call flag,EXPECT,--expect=) $(call flag,DEADLINE,--deadline=) $(call flag,TIMEOUT,--timeout=) \
	  $(call flag,SHARD,--shard=) $(call flag,PROVIDER,--provider=) \
	  $(call flag,SERVER_PROVIDER,--server-provider=) $(call flag,HOSTS,--hosts=) \
	  $(call flag,CLIENT_SIG,--client-sig=) $(call flag,CHAIN_KEY,--chain-key=) \
	  $(call flag,CHAIN_ROOT,--chain-root=) $(call flag,SERVER,--server=) \
	  $(call flag,SERVER_NAME,--server-name=) $(call flag,CA,--ca=) $(call flag,ALGORITHM,--algorithm=) \
	  $(call flag,CLIENT_CERT,--client-cert=) $(call flag,CLIENT_KEY,--client-key=) \
	  $(call flag,CLIENT_CHAIN_KEY,--client-chain-key=) \
	  $(call flag,CLIENT_CHAIN_ROOT,--client-chain-root=) \
	  $(if $(filter $(YES),$(MAKE_OPTION_ALL_ROWS)),--all-rows) \
	  $(if $(filter $(YES),$(MAKE_OPTION_DRY_RUN)),--dry-run) $(call flag,FILE,-- )

# The AXIS_FLAGS that it lacks are refused above.
capacity: venv
	$(warn_of_environment)
	@exec .venv/bin/pqtls capacity $(AXIS_FLAGS) $(call flag,CORES,--cores=) $(call flag,P99,--p99=) \
	  $(call flag,BUDGET,--budget=) $(call flag,RATE,--rate=) $(call flag,RESUMED,--resumed=) \
	  $(call flag,OUT,--out=) $(call flag,SEED,--seed=) $(call flag,EXPECT,--expect=) \
	  $(call flag,PROVIDER,--provider=) $(call flag,HOSTS,--hosts=) $(call flag,SERVER,--server=) \
	  $(call flag,CLIENT_SIG,--client-sig=) $(call flag,CHAIN_KEY,--chain-key=) \
	  $(call flag,CLIENT_CHAIN_KEY,--client-chain-key=) \
	  $(call flag,CLIENT_CHAIN_ROOT,--client-chain-root=) \
	  $(call flag,CHAIN_ROOT,--chain-root=) $(call flag,ALGORITHM,--algorithm=) $(call flag,FILE,-- )

bench: venv
	@exec .venv/bin/pqtls bench \
	  $(call flag,KEM,--kem=) $(call flag,SIG,--sig=) $(call flag,AEAD,--aead=) \
	  $(call flag,ONLY,--only=) $(call flag,BUDGET,--budget=) $(call flag,METER,--meter=) \
	  $(call flag,POWER,--power=) $(call flag,RADIO,--radio=) $(call flag,OUT,--out=) \
	  $(call flag,HOSTS,--hosts=) $(call flag,ALGORITHM,--algorithm=) \
	  $(call flag,MESSAGE,--message=) $(call flag,TARGET,--target=) $(call flag,FILE,-- )

deploy: venv
	@exec .venv/bin/pqtls deploy $(call flag,HOSTS,--hosts=)

dashboard: venv
	@exec .venv/bin/pqtls dashboard

images: venv
	@exec .venv/bin/pqtls images $(call flag,ARCH,--arch=) $(call flag,IMAGE,--image=)

# $(call tier,MARKS,N): N files at a time, and then one by one those that need the machine alone.
tier = .venv/bin/python -m pytest -m '$1 and not alone' -n $2 --dist loadgroup --no-loadscope-reorder; \
  first=$$?; [ $$first -ne 2 ] && .venv/bin/python -m pytest -m '$1 and alone' && exit $$first

test: venv-dev
	@$(call tier,not slow,2)

test-all: test
	@$(call tier,slow,3)

lint: venv-dev
	@exec .venv/bin/python tools/lint.py

generate: venv-dev
	@exec .venv/bin/python -m tools.generate

benchmark: venv-dev
	@set -f; exec .venv/bin/python -m benchmarks $$MAKE_OPTION_ONLY

# build/ and dist/ do not go whole: OUT may have put results there.
clean: venv
	@.venv/bin/pqtls clean
	rm -rf .venv pqtls.egg-info build/mypy build/imports build/lib build/bdist.* build/release build/venv.lock
	rm -rf .hypothesis .mypy_cache .pytest_cache .ruff_cache
	find $(wildcard analysis benchmarks certs testbed tests tools) -name __pycache__ -prune -exec rm -r {} +
	@rmdir build 2>/dev/null || true

venv:
	@$(MAKE_VENV) requirements.txt

venv-dev:
	@$(MAKE_VENV) requirements.txt requirements-dev.txt
