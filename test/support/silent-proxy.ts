import { once } from "node:events";
import { connect, createServer } from "node:net";

/**
 * A TCP proxy that can go silent: it then passes nothing on and closes nothing, while its own side still acknowledges
 * every packet, so that TCP never notices.
 */
export async function startSilentProxy(host, port) {
  const links = new Set();
  let silentToNew = false;
  let trigger;
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const upstream = connect({ host, port, allowHalfOpen: true, noDelay: true });
    const link = { silent: silentToNew, sockets: [client, upstream] };
    links.add(link);
    proxy.connections++;
    client.on("data", (bytes) => {
      if (!trigger || !bytes.includes(trigger)) return;
      upstream.write(bytes);
      [link.silent, trigger] = [true, undefined];
    });
    client.on("data", ({ length }) => {
      if (!proxy.uploadBytesPerMs) return;
      client.pause();
      setTimeout(() => client.resume(), length / proxy.uploadBytesPerMs);
    });
    for (const [from, to] of [link.sockets, link.sockets.toReversed()]) {
      from.on("data", (bytes) => link.silent || to.write(bytes)).on("end", () => link.silent || to.end());
      from.on("error", () => link.silent || to.destroy());
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const proxy = {
    port: server.address().port,
    connections: 0,
    /** Set it for a slow link. */
    uploadBytesPerMs: undefined,
    /** The connections that are open now, for good. */
    silenceOpen() {
      for (const link of links) link.silent = true;
    },
    /** Also new ones, until `mend`. */
    silenceAll() {
      proxy.silenceOpen();
      silentToNew = true;
    },
    /** The connection that next sends this text, once the server has it. */
    silenceAfter(text) {
      trigger = text;
    },
    mend() {
      silentToNew = false;
    },
    close() {
      for (const { sockets } of links) for (const socket of sockets) socket.destroy();
      server.close();
    },
  };
  return proxy;
}

/** The same in front of a Postgres database, which `url` reaches through it. */
export async function silentProxyTo(databaseUrl) {
  const url = new URL(databaseUrl);
  const proxy = await startSilentProxy(url.hostname, Number(url.port || 5432));
  url.host = `127.0.0.1:${proxy.port}`;
  url.searchParams.set("sslmode", "disable");
  return Object.assign(proxy, { url: url.href });
}
