# `make bench ONLY="watch step"` runs only bench/measure_watch.py and bench/measure_step.py.

.PHONY: bench

bench:
	@scripts/packages.sh install build bench
	@$(MAKE) all
	@BUILD=$(BUILD) $(PYTHON) -m bench $(ONLY)
