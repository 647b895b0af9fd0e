// We open the driver's sockets for it, so that they can be watched for silence.
import { connect, type Socket } from "node:net";
import postgres, { type ParsedOptions } from "postgres";

/** Lets TCP find a dead network, even when the server has no connection to spare for a probe. */
export const KEEP_ALIVE_SECONDS = 10;

/** The driver's type for a socket doesn't match the overloads of Node's own `end`. */
export type DriverSocket = Socket & { end(data?: Uint8Array): unknown };

/** One of a pool's servers. */
export interface Place {
  options: ParsedOptions;
  host: string;
  port: number;
}

const CANCEL_REQUEST = Buffer.from("0000001004d2162e", "hex");

export function openSocket({ options: { path }, host, port }: Place): DriverSocket {
  const socket = connect(path ? { path } : { host, port, noDelay: true });
  const end = socket.end.bind(socket);
  // The driver hangs up as it sends a cancel request, which crashes PgBouncer 1.18. The server hangs up by itself.
  function endUnlessCancelling(...given: Parameters<typeof end>): unknown {
    const [data] = given as unknown[];
    const cancels = data instanceof Uint8Array && CANCEL_REQUEST.equals(data.subarray(0, CANCEL_REQUEST.length));
    return cancels ? socket.write(data) : end(...given);
  }
  return Object.assign(socket, { end: endUnlessCancelling }) as DriverSocket;
}

export const nameOf = ({ options: { path }, host, port }: Place) => path || `${host}:${port}`;

/** A new pool with another's options. The driver takes those that it has parsed as they are, which its types don't say. */
export function poolLike(options: ParsedOptions, changes: object): postgres.Sql {
  return postgres({ ...options, parameters: {}, ...changes } as unknown as postgres.Options<Record<string, never>>);
}

/** A pool of one connection, to that server alone. */
export function poolAt({ options, host, port }: Place, changes: object): postgres.Sql {
  return poolLike(options, { host: [host], port: [port], max: 1, scheduler: false, ...changes });
}
