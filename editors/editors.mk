# The VS Code extension. A .vsix is a zip file with two descriptions of its contents.

.PHONY: vsix
vsix: $(BUILD)/debugd.vsix

$(BUILD)/debugd.vsix: $(wildcard editors/vscode/*) LICENSE
	@rm -rf $(BUILD)/vsix && mkdir -p $(BUILD)/vsix/extension
	@cp editors/vscode/package.json LICENSE $(BUILD)/vsix/extension/
	@cp editors/vscode/extension.vsixmanifest $(BUILD)/vsix/
	@cp editors/vscode/content-types.xml '$(BUILD)/vsix/[Content_Types].xml'
	@cd $(BUILD)/vsix && $(PYTHON) -m zipfile -c ../$(@F) *
	@echo "Install it with: code --install-extension $@"
