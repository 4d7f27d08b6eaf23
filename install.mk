# `make install` and `make uninstall`, under $(DESTDIR)$(PREFIX). Neither starts or stops anything.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d

SHARE = $(DESTDIR)$(PREFIX)/share
COMMANDS = $(filter-out %.py,$(PROGRAMS))
# Debian's zsh looks in another folder under /usr than anywhere else.
ZSH_FUNCTIONS = $(SHARE)/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)
manual_path = $(SHARE)/man/man$(subst .,,$(suffix $(1)))/$(1)

include packaging/packaging.mk

.PHONY: install install-programs uninstall

# What `make` has not built is made elsewhere, so that sudo leaves nothing of root's in the checkout.
install: install-programs
	@set -e; made=$$(mktemp -d); trap 'rm -r $$made' EXIT; \
		$(MAKE) BUILD=$$made manuals vsix >/dev/null; \
		$(foreach page,$(MANUALS),install -Dm644 $$made/man/$(page) "$(call manual_path,$(page))";) \
		install -Dm644 -t "$(SHARE)/debugd" $$made/debugd.vsix proto/io.debugd.varlink
	@install -Dm644 -t "$(SHARE)/doc/debugd" README.md CONTRIBUTING.md
	@install -Dm644 -t "$(SHARE)/doc/debugd/docs" docs/*
	@install -Dm644 -t "$(SHARE)/doc/debugd/examples" examples/*.c
	@install -Dm755 -t "$(SHARE)/debugd" packaging/completion/debugd-complete
	@install -Dm644 packaging/completion/debugdctl.bash "$(SHARE)/bash-completion/completions/debugdctl"
	@install -Dm644 -t "$(ZSH_FUNCTIONS)" packaging/completion/_debugdctl
ifndef DESTDIR
	@echo "Installed in $(PREFIX). For the system daemon, run:"
	@echo "    sudo systemd-sysusers && sudo systemctl daemon-reload"
	@echo "    sudo systemctl enable --now debugd.socket"
	@echo "    sudo usermod -aG debugd USER"
endif

install-programs: all
	@install -Dm755 -t "$(DESTDIR)$(BINDIR)" $(COMMANDS)
	@install -Dm644 -t "$(SHARE)/debugd" $(filter %.py,$(PROGRAMS))
	@install -Dm644 -t "$(DESTDIR)$(UNITDIR)" systemd/debugd.socket
	@sed 's|@BINDIR@|$(BINDIR)|' systemd/debugd.service.in >"$(DESTDIR)$(UNITDIR)/debugd.service"
	@chmod 644 "$(DESTDIR)$(UNITDIR)/debugd.service"
	@install -Dm644 systemd/debugd.sysusers "$(DESTDIR)$(SYSUSERSDIR)/debugd.conf"

uninstall:
	@rm -f $(foreach file,$(notdir $(COMMANDS)),"$(DESTDIR)$(BINDIR)/$(file)") \
		$(foreach page,$(MANUALS),"$(call manual_path,$(page))") \
		"$(DESTDIR)$(UNITDIR)/debugd.socket" "$(DESTDIR)$(UNITDIR)/debugd.service" \
		"$(DESTDIR)$(SYSUSERSDIR)/debugd.conf" \
		"$(SHARE)/bash-completion/completions/debugdctl" "$(ZSH_FUNCTIONS)/_debugdctl"
	@rm -rf "$(SHARE)/debugd" "$(SHARE)/doc/debugd"
