// Lets pytest drive the real client. Usage: node bridge.js ADAPTER [ARGUMENT...]
// Each line of input is an order; each line of output is a message that the client has received.
"use strict";
const { spawn } = require("child_process");
const { createInterface } = require("readline");
const { DebugClient } = require("@vscode/debugadapter-testsupport");

const [program, ...words] = process.argv.slice(2);
const adapter = spawn(program, words, { stdio: ["pipe", "pipe", "inherit"] });
const client = new DebugClient(program, words[0], "debugd");
const dispatch = client.dispatch.bind(client);

client.dispatch = (body) => {
  console.log(body);
  dispatch(body);
};
client.connect(adapter.stdout, adapter.stdin);
adapter.stdin.on("error", () => {});
adapter.on("close", (status) => process.exit(status ?? 1));

createInterface({ input: process.stdin })
  .on("line", (line) => {
    const { command, args, raw } = JSON.parse(line);
    if (raw !== undefined) {
      adapter.stdin.write(raw);
      return;
    }
    const own = client[`${command}Request`];
    (own ? own.call(client, args) : client.customRequest(command, args)).catch(() => {});
  })
  .on("close", () => adapter.stdin.end());
