// One more pipeline of the store that a release commits, whose destination has no transactions.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";

/** Leaves `tickets` with a failed run that delivered one of its two rows. */
export async function tellOfApi(load, store, directory) {
  const [{ loadConfig }, { connectors }, { syncNow }] = await Promise.all(
    ["config", "connectors", "runs"].map((name) => load(`${name}/index`)),
  );
  const tickets = [];
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    if (body && tickets.length > 0) response.statusCode = 422;
    else if (body) tickets.push(JSON.parse(body));
    response.end(JSON.stringify(tickets));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const sources = [
    { name: "in", type: "Static", connection: { static: [{ id: 1 }, { id: 2 }] } },
    { name: "api", type: "Rest", connection: { settings: { base_url: `http://127.0.0.1:${server.address().port}` } } },
  ];
  const sync = [
    { name: "tickets", source: "in", destination: "api", destinationConfig: { listRequest: {}, createRequest: {} } },
  ];
  const path = join(directory, "tickets.json");
  writeFileSync(path, JSON.stringify({ version: "V1", sources, sync }));
  const { pipelines } = await loadConfig(path, connectors, {});
  await syncNow(store, pipelines[0], { triggeredBy: "operator", reconcile: false }).finally(() => server.close());
}
