import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

export const hasOpenssl = spawnSync("openssl", ["version"]).status === 0;

/** For the title of a suite, so that the reason shows wherever it is skipped. */
export const WITH_OPENSSL = hasOpenssl ? "" : " (skipped: install openssl)";

/** A self-signed certificate, which is its own authority. `names` are like "DNS:localhost,IP:127.0.0.1". */
export function makeCertificate(directory, name, names, passphrase) {
  const [certFile, keyFile] = [join(directory, `${name}.crt`), join(directory, `${name}.key`)];
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-keyout", keyFile];
  const locking = passphrase ? ["-passout", `pass:${passphrase}`] : ["-nodes"];
  const subject = ["-subj", `/CN=${name}`, "-addext", `subjectAltName=${names}`];
  execFileSync("openssl", ["req", "-x509", "-days", "2", ...key, ...locking, ...subject, "-out", certFile], {
    stdio: "pipe",
  });
  return { certFile, keyFile, cert: readFileSync(certFile), key: readFileSync(keyFile) };
}
