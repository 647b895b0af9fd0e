const secrets = new Set<string>();

/** Shorter secrets would blank out ordinary words and numbers; they are still hidden where they stand as passwords. */
const SHORTEST_SECRET = 4;

/** From now on `redact` hides this text. */
export function rememberSecret(secret: string | undefined): void {
  if (secret === undefined || secret.length < SHORTEST_SECRET) return;
  secrets.add(secret).add(encodeURIComponent(secret)).add(JSON.stringify(secret).slice(1, -1));
}

/** For test files that share a process. */
export function forgetSecrets(): void {
  secrets.clear();
}

/** Hides what looks like a password. Unlike `redact`, it can't tell whoever wrote the text that they guessed a secret. */
export function hidePasswords(text: string): string {
  return text
    .replace(/(:\/\/[^\s:/@]*:)[^\s/]*@/g, "$1***@")
    .replace(/\b(password|pwd)(\s*=\s*)(\{[^}]*\}|[^\s;&]+)/gi, "$1$2***");
}

/** Every error and log line passes through here before anyone sees it. Text that a caller wrote must not. */
export function redact(text: string): string {
  let redacted = text;
  for (const secret of [...secrets].sort((a, b) => b.length - a.length)) redacted = redacted.replaceAll(secret, "***");
  return hidePasswords(redacted);
}
