import { promisify } from "node:util";
import { brotliDecompress, unzip } from "node:zlib";
import { type Dispatcher, EnvHttpProxyAgent } from "undici";
import { codeOf, RowtrailError } from "../../rows/errors.js";
import { badAnswer, connectionFault, excerpt, requestFailed } from "./errors.js";
import type { Settings } from "./settings.js";

export type HeaderMap = Record<string, string>;

export interface HttpRequest {
  url: URL;
  method: string;
  headers: HeaderMap;
  body?: string;
}

/** A whole answer, decompressed. Header names are in lower case. */
export interface HttpAnswer {
  url: URL;
  status: number;
  headers: HeaderMap;
  body: Buffer;
}

/** Single exchanges, each within the limits of time and size. */
export interface Transport {
  exchange(request: HttpRequest): Promise<HttpAnswer>;
  close(): Promise<void>;
}

const DECOMPRESSORS = new Map([
  ["gzip", promisify(unzip)],
  ["deflate", promisify(unzip)],
  ["br", promisify(brotliDecompress)],
]);

function tooLarge(maxBytes: number): RowtrailError {
  const advice = "Read it in smaller pages, or raise maxResponseMegabytes.";
  return badAnswer(`the answer is larger than ${maxBytes / 2 ** 20} MB. ${advice}`);
}

async function decompress(body: Buffer, encoding: string, maxBytes: number): Promise<Buffer> {
  if (encoding === "identity" || body.length === 0) return body;
  const decompressor = DECOMPRESSORS.get(encoding);
  if (!decompressor) throw badAnswer(`the answer is encoded as ${excerpt(encoding)}. The API must use gzip or br.`);
  return decompressor(body, { maxOutputLength: maxBytes }).catch((error: unknown) => {
    if (codeOf(error) === "ERR_BUFFER_TOO_LARGE") throw tooLarge(maxBytes);
    throw requestFailed(`the answer's ${encoding} data is damaged or cut off. Try again.`, true);
  });
}

async function receive(url: URL, response: Dispatcher.ResponseData, maxBytes: number): Promise<HttpAnswer> {
  const headers = Object.fromEntries(
    Object.entries(response.headers).map(([name, value]) => [name, [value].flat().join(", ")]),
  );
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of response.body as AsyncIterable<Buffer>) {
    size += piece.length;
    if (size > maxBytes) throw tooLarge(maxBytes);
    pieces.push(piece);
  }
  const encoding = headers["content-encoding"]?.trim().toLowerCase() || "identity";
  return {
    url,
    status: response.statusCode,
    headers,
    body: await decompress(Buffer.concat(pieces), encoding, maxBytes),
  };
}

export function openTransport(settings: Settings, signal: AbortSignal): Transport {
  const timeout = Math.ceil(settings.timeoutSeconds * 1_000);
  const maxBytes = settings.maxResponseMegabytes * 2 ** 20;
  // One timer of ours covers the whole exchange, so that a trickle of bytes can't keep it open.
  const agent = new EnvHttpProxyAgent({
    headersTimeout: 0,
    bodyTimeout: 0,
    proxyTunnel: false,
    connect: { timeout: timeout + 1_000, rejectUnauthorized: !settings.ignore_certificates },
  });

  async function exchange({ url, method, headers, body }: HttpRequest): Promise<HttpAnswer> {
    signal.throwIfAborted();
    const controller = new AbortController();
    // Undici notices an abort only once it has connected.
    const aborted = new Promise<never>((_resolve, reject) => controller.signal.addEventListener("abort", reject));
    const abort = () => controller.abort();
    const timer = setTimeout(abort, timeout);
    signal.addEventListener("abort", abort);
    try {
      const path = url.pathname + url.search;
      const sent = agent.request({ origin: url.origin, path, method, headers, body, signal: controller.signal });
      return await Promise.race([sent.then((response) => receive(url, response, maxBytes)), aborted]);
    } catch (error) {
      signal.throwIfAborted();
      if (controller.signal.aborted) {
        const advice = "Raise timeoutSeconds, or ask for smaller pages.";
        throw requestFailed(`${url.host} gave no whole answer within ${settings.timeoutSeconds} s. ${advice}`, true);
      }
      throw error instanceof RowtrailError ? error : connectionFault(url, error);
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", abort);
    }
  }

  return { exchange, close: () => agent.destroy().catch(() => {}) };
}
