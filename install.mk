# `make install` and `make uninstall`, under $(DESTDIR)$(PREFIX). Neither starts or stops anything.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d

COMMANDS = $(filter-out %.py,$(PROGRAMS))
PLUGINS = $(filter %.py,$(PROGRAMS))

.PHONY: install install-programs uninstall

install: install-programs
ifndef DESTDIR
	@echo "Installed in $(PREFIX). For the system daemon, run:"
	@echo "    sudo systemd-sysusers && sudo systemctl daemon-reload"
	@echo "    sudo systemctl enable --now debugd.socket"
	@echo "    sudo usermod -aG debugd USER"
endif

install-programs: all
	@install -Dm755 -t "$(DESTDIR)$(BINDIR)" $(COMMANDS)
	@install -Dm644 -t "$(DESTDIR)$(PREFIX)/share/debugd" $(PLUGINS)
	@install -Dm644 -t "$(DESTDIR)$(UNITDIR)" systemd/debugd.socket
	@sed 's|@BINDIR@|$(BINDIR)|' systemd/debugd.service.in | \
		install -m644 /dev/stdin "$(DESTDIR)$(UNITDIR)/debugd.service"
	@install -Dm644 systemd/debugd.sysusers "$(DESTDIR)$(SYSUSERSDIR)/debugd.conf"

uninstall:
	@rm -f $(foreach file,$(notdir $(COMMANDS)),"$(DESTDIR)$(BINDIR)/$(file)") \
		$(foreach file,$(notdir $(PLUGINS)),"$(DESTDIR)$(PREFIX)/share/debugd/$(file)") \
		"$(DESTDIR)$(UNITDIR)/debugd.socket" "$(DESTDIR)$(UNITDIR)/debugd.service" \
		"$(DESTDIR)$(SYSUSERSDIR)/debugd.conf"
	@rmdir "$(DESTDIR)$(PREFIX)/share/debugd" 2>/dev/null || true

include packaging/packaging.mk
