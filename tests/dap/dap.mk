# The tests of debugd-dap need the client from npm, and the protocol's schema. npm has only the
# TypeScript declarations that were made from the schema, so the schema is generated from those.

$(BUILD)/dap/schema.json: tests/dap/package.json tests/dap/package-lock.json
	@command -v npm >/dev/null || scripts/packages.sh install node
	@echo "  NPM   tests/dap"
	@mkdir -p $(@D)
	@cp $^ $(@D)
	@cd $(@D) && npm ci --loglevel error --ignore-scripts --no-audit --no-fund && \
		node_modules/.bin/ts-json-schema-generator --no-type-check --jsDoc none --out $(@F) \
			--path node_modules/@vscode/debugprotocol/lib/debugProtocol.d.ts

test-programs: $(BUILD)/dap/schema.json
