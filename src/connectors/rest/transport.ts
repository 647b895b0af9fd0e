import type { Readable } from "node:stream";
import { promisify } from "node:util";
import { brotliDecompress, unzip } from "node:zlib";
import { type Dispatcher, EnvHttpProxyAgent } from "undici";
import { codeOf, RowtrailError } from "../../base/index.js";
import { waitReporter } from "../waits.js";
import { badAnswer, connectionFault, excerpt, requestFailed } from "./errors.js";
import type { Settings } from "./settings.js";

export type HeaderMap = Record<string, string>;

export interface HttpRequest {
  url: URL;
  method: string;
  headers: HeaderMap;
  body?: string;
  /** Awaited once there is a connection, and before a byte of the request is on it. */
  beforeSending?(): Promise<void>;
}

/** A whole answer, decompressed. Header names are in lower case. */
export interface HttpAnswer {
  url: URL;
  status: number;
  headers: HeaderMap;
  body: Buffer;
  /** Of the body's text, unless that has a byte-order mark. */
  encoding: string;
}

/** Single exchanges, each within the limits of time and size. */
export interface Transport {
  exchange(request: HttpRequest): Promise<HttpAnswer>;
  close(): Promise<void>;
}

export class Silence extends RowtrailError {
  constructor(message: string) {
    super("REQUEST_FAILED", message, { transient: true });
  }
}

const SILENCE_SECONDS = 55;
/** However lively, one answer may take only this many times the limit on silence. */
const LONGEST_ANSWER = 60;
const REPORT_AFTER_MS = 3_000;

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

/** Latin-1 and ASCII are what web servers claim when nobody told them, and JSON is UTF-8 by its standard. */
function charsetOf(headers: HeaderMap): string {
  const charset = /charset="?([\w-]+)/i.exec(headers["content-type"] ?? "")?.[1]?.toLowerCase();
  return charset === undefined || /^(iso-8859-1|latin-?1|(us-)?ascii|utf-?8.*)$/.test(charset) ? "utf-8" : charset;
}

/** Calls `onSilence` unless each stretch of `seconds` brings over a byte a second. Blanks, sent as padding, don't count. */
function watchSilence(seconds: number, onSilence: () => void) {
  const timer = setTimeout(onSilence, seconds * 1_000);
  let heard = 0;
  function restart(): void {
    heard = 0;
    timer.refresh();
  }
  function hear(piece: Buffer): void {
    for (const byte of piece) {
      if (byte > 0x20 && ++heard > seconds) break;
    }
    if (heard > seconds) restart();
  }
  return { restart, hear, stop: () => clearTimeout(timer) };
}

async function receive(
  url: URL,
  response: Dispatcher.ResponseData,
  settings: Settings,
  hear: (piece: Buffer) => void,
): Promise<HttpAnswer> {
  const maxBytes = settings.maxResponseMegabytes * 2 ** 20;
  const headers = Object.fromEntries(
    Object.entries(response.headers).map(([name, value]) => [name, [value].flat().join(", ")]),
  );
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of response.body as AsyncIterable<Buffer>) {
    size += piece.length;
    if (size > maxBytes) throw tooLarge(maxBytes);
    pieces.push(piece);
    hear(piece);
  }
  const encoding = headers["content-encoding"]?.trim().toLowerCase() || "identity";
  return {
    url,
    status: response.statusCode,
    headers,
    body: await decompress(Buffer.concat(pieces), encoding, maxBytes),
    encoding: settings.encoding ?? charsetOf(headers),
  };
}

/** Undici writes a request's head only with the first piece of a body that it has to ask for. */
function contentOf({
  headers,
  body = "",
  beforeSending,
}: HttpRequest): Pick<Dispatcher.RequestOptions, "headers" | "body"> {
  if (!beforeSending) return { headers, body: body || undefined };
  const bytes = Buffer.from(body);
  async function* pieces(): AsyncGenerator<Buffer> {
    await beforeSending?.();
    if (bytes.length > 0) yield bytes;
  }
  // Its types lack the async iterables that it documents.
  return { headers: { ...headers, "content-length": String(bytes.length) }, body: pieces() as unknown as Readable };
}

export function openTransport(settings: Settings, signal: AbortSignal): Transport {
  const seconds = settings.timeoutSeconds ?? SILENCE_SECONDS;
  const reportWait = waitReporter(signal);
  // Undici's own timers would let a trickle of bytes keep an exchange open.
  const agent = new EnvHttpProxyAgent({
    headersTimeout: 0,
    bodyTimeout: 0,
    proxyTunnel: false,
    connect: { timeout: Math.ceil(seconds + 1) * 1_000, rejectUnauthorized: !settings.ignore_certificates },
  });

  async function exchange(request: HttpRequest): Promise<HttpAnswer> {
    const { url, method } = request;
    signal.throwIfAborted();
    const controller = new AbortController();
    // Undici notices an abort only once it has connected.
    const aborted = new Promise<never>((_resolve, reject) => controller.signal.addEventListener("abort", reject));
    const abort = () => controller.abort();
    let fault = `gave no whole answer within ${seconds} s`;
    const silence = watchSilence(seconds, abort);
    const timers = [
      setTimeout(() => reportWait(`an answer from ${url.host}`), REPORT_AFTER_MS),
      setTimeout(
        () => {
          fault = `was still answering after ${seconds * LONGEST_ANSWER} s`;
          abort();
        },
        seconds * LONGEST_ANSWER * 1_000,
      ),
    ];
    signal.addEventListener("abort", abort);
    try {
      const path = url.pathname + url.search;
      const sent = agent.request({
        origin: url.origin,
        path,
        method,
        ...contentOf(request),
        signal: controller.signal,
      });
      const received = sent.then((response) => {
        fault = `began to answer, and then gave no whole answer within ${seconds} s of its last sign of life`;
        silence.restart();
        return receive(url, response, settings, silence.hear);
      });
      return await Promise.race([received, aborted]);
    } catch (error) {
      signal.throwIfAborted();
      if (controller.signal.aborted) {
        throw new Silence(`${url.host} ${fault}. If it is only slow, raise timeoutSeconds or ask for smaller pages.`);
      }
      throw error instanceof RowtrailError ? error : connectionFault(url, error);
    } finally {
      silence.stop();
      timers.forEach(clearTimeout);
      reportWait(null);
      signal.removeEventListener("abort", abort);
    }
  }

  return { exchange, close: () => agent.destroy().catch(() => {}) };
}
