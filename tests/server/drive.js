// Runs the manual's TypeScript example, then tries what that does not show.
const assert = require("node:assert/strict");
const { build } = require("./example.js");
const { LokiClient } = require("./loki/index.js");

const { LOKI_URL: url, LOKI_API_TOKEN: token } = process.env;

/** A fetch whose first reply breaks off in the middle of a message. */
function breakingOnce() {
  let calls = 0;
  return async (...args) => {
    const response = await fetch(...args);
    if (calls++) return response;
    let text = "";
    for await (const chunk of response.body) if ((text += Buffer.from(chunk)).length > 800) break;
    return new Response(text.slice(0, 800));
  };
}

async function main() {
  await build(url, token);
  const loki = new LokiClient({ url, token });
  assert.equal((await loki.task({ taskId: "a" })).status, "completed");
  assert.deepEqual(await loki.tasks({ status: "failed" }), []);
  await assert.rejects(loki.skip({ taskId: "b" }), (e) => e.status === 404 && e.error.code === "TASK_NOT_FOUND");

  const [all, resumed] = [[], []];
  for await (const event of loki.events({ follow: false })) all.push(event);
  for await (const event of new LokiClient({ url, token, fetch: breakingOnce() }).events()) {
    if (resumed.push(event) === all.length) break;
  }
  assert.deepEqual(resumed, all);
}

main();
