# What `make install` adds for people (manual, completion), and Debian packages.

MANUALS := debugdctl.1 debugd-gdbserver.1 debugd-dap.1 debugd.8
MANUAL_FILES := $(foreach page,$(MANUALS),man/man$(subst .,,$(suffix $(page)))/$(page))
SHARE = $(DESTDIR)$(PREFIX)/share

.PHONY: manuals install-manuals uninstall-manuals deb

manuals: $(addprefix $(BUILD)/man/,$(MANUALS))

$(BUILD)/man/debugdctl.1: docs/command-line.md docs/expressions.md docs/json.md docs/recipes.md
$(BUILD)/man/debugd-gdbserver.1: docs/gdb.md
$(BUILD)/man/debugd-dap.1: docs/ide.md
$(BUILD)/man/debugd.8: docs/service.md docs/security.md docs/limits.md

$(BUILD)/man/%: packaging/make-manual.sh
	@mkdir -p $(@D)
	@$< $(@F) $(VERSION) $(filter %.md,$^) >$@

install: install-manuals
install-manuals: manuals
	@$(foreach file,$(MANUAL_FILES),install -Dm644 $(BUILD)/man/$(notdir $(file)) "$(SHARE)/$(file)";)
	@install -Dm644 -t "$(SHARE)/doc/debugd" README.md
	@install -Dm644 -t "$(SHARE)/doc/debugd/docs" docs/*
	@install -Dm755 -t "$(SHARE)/debugd" packaging/completion/debugd-complete
	@install -Dm644 packaging/completion/debugdctl.bash "$(SHARE)/bash-completion/completions/debugdctl"
	@install -Dm644 -t "$(SHARE)/zsh/$(ZSH_FUNCTIONS)" packaging/completion/_debugdctl

ZSH_FUNCTIONS = $(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)

uninstall: uninstall-manuals
uninstall-manuals:
	@rm -rf $(foreach file,$(MANUAL_FILES),"$(SHARE)/$(file)") "$(SHARE)/doc/debugd" \
		"$(SHARE)/debugd/debugd-complete" "$(SHARE)/bash-completion/completions/debugdctl" \
		"$(SHARE)/zsh/$(ZSH_FUNCTIONS)/_debugdctl"

# From a copy, so that the checkout stays clean and its build is not mixed with Debian's flags.
deb:
	@scripts/packages.sh install build deb
	@rm -rf $(BUILD)/deb && mkdir -p $(BUILD)/deb/source
	@tar -c --exclude-vcs --exclude=./$(BUILD) --exclude=./tests/*/node_modules . | \
		tar -x -C $(BUILD)/deb/source
	@mv $(BUILD)/deb/source/packaging/debian $(BUILD)/deb/source/debian
	@cd $(BUILD)/deb/source && env -u MAKEFLAGS -u BUILD dpkg-buildpackage --build=binary --no-sign
	@ls $(BUILD)/deb/*.deb
