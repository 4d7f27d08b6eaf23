# The man pages, which are made of the pages in docs/, and the Debian packages.

MANUALS := debugdctl.1 debugd-gdbserver.1 debugd-dap.1 debugd.8

.PHONY: manuals deb

manuals: $(addprefix $(BUILD)/man/,$(MANUALS))

$(BUILD)/man/debugdctl.1: $(patsubst %,docs/%.md,command-line why expressions languages \
	json types pages inline recipes)
$(BUILD)/man/debugd-gdbserver.1: docs/gdb.md
$(BUILD)/man/debugd-dap.1: docs/ide.md
$(BUILD)/man/debugd.8: docs/service.md docs/security.md docs/limits.md

$(BUILD)/man/%: packaging/make-manual.sh
	@mkdir -p $(@D)
	@$< $(@F) $(VERSION) $(filter %.md,$^) >$@

# From a copy, so that the checkout stays clean and its build is not mixed with Debian's flags.
deb:
	@scripts/packages.sh install build deb
	@rm -rf $(BUILD)/deb && mkdir -p $(BUILD)/deb/source
	@tar -c --exclude-vcs --exclude=./build --exclude=./$(BUILD) . | tar -x -C $(BUILD)/deb/source
	@mv $(BUILD)/deb/source/packaging/debian $(BUILD)/deb/source/debian
	@sed -i "s/@BUILD_PACKAGES@/$$(scripts/packages.sh list build)/" $(BUILD)/deb/source/debian/control
	@cd $(BUILD)/deb/source && env -u MAKEFLAGS -u BUILD dpkg-buildpackage --build=binary --no-sign
	@ls $(BUILD)/deb/*.deb
