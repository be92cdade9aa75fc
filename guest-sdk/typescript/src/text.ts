// UTF-8. QuickJS has no TextEncoder, and these detours keep the loops in its native code.

const SEQUENCE =
  /[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f])[\x80-\xbf]|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]{2}|[\x80-\xff]/g;

const fromBinary = (binary: string) => decodeURIComponent(escape(binary));

/** Text as UTF-8. */
export function encode(text: string): Uint8Array {
  return Uint8Array.fromBase64(btoa(unescape(encodeURIComponent(text.toWellFormed()))));
}

/** UTF-8 as text, or undefined if it is not. */
export function decodeExactly(bytes: Uint8Array): string | undefined {
  try {
    return fromBinary(atob(bytes.toBase64()));
  } catch (error) {
    if (error instanceof URIError) return undefined;
    throw error;
  }
}

/** UTF-8 as text, with U+FFFD for each byte that is not. */
export function decode(bytes: Uint8Array): string {
  const repair = (found: string) => (found.length > 1 ? fromBinary(found) : "\ufffd");
  return decodeExactly(bytes) ?? atob(bytes.toBase64()).replace(SEQUENCE, repair);
}

// These two keep whole lines: half a line could hold half a secret, which redaction would not know.

const NEWLINE = 10;

export function firstLines(bytes: Uint8Array, most: number): string {
  return decode(bytes.length <= most ? bytes : bytes.subarray(0, bytes.lastIndexOf(NEWLINE, most) + 1));
}

export function lastLines(bytes: Uint8Array, most: number): string {
  if (bytes.length <= most) return decode(bytes);
  const end = bytes.indexOf(NEWLINE, bytes.length - most - 1);
  return end < 0 ? "" : decode(bytes.subarray(end + 1));
}
