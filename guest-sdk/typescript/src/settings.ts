// Settings, declared once for both their type and their JSON Schema. The host has checked what the
// operator wrote against the schema, so reading only converts it and fills in defaults.

import { Failure } from "./failure";
import type { Secret } from "./value";

export type { Setting };

/** What `Setting.at` makes, for a stage's `settingsAt`. */
export interface SettingsPart<T> {
  readonly _pointer: string;
  readonly _read: (written: unknown) => T;
}

type Schema = Record<string, unknown>;

/** A stage gets a `T`, for which the operator writes a `Written`. */
class Setting<T, Written = T> {
  constructor(
    readonly _schema: Schema,
    readonly _read: (written: unknown) => T,
    readonly _isRequired = true,
  ) {}

  /** For `garboard inspect` and editors. */
  describe(description: string): Setting<T, Written> {
    return new Setting({ ...this._schema, description }, this._read, this._isRequired);
  }

  /** `garboard inspect` lists the stages for the first example of the whole settings. */
  examples(...examples: Written[]): Setting<T, Written> {
    return new Setting({ ...this._schema, examples }, this._read, this._isRequired);
  }

  /** It may be left out. */
  optional(): Setting<T | undefined, Written> {
    return new Setting(
      this._schema,
      (written) => (written === undefined ? undefined : this._read(written)),
      false,
    );
  }

  /** If it is left out, the operator is taken to have written this. */
  default(value: Written): Setting<T, Written> {
    return new Setting(
      { ...this._schema, default: value },
      (written) => this._read(written === undefined ? value : written),
      false,
    );
  }

  /** For a stage's `settingsAt`: this setting stands at that JSON pointer of the whole. */
  at(pointer: string): SettingsPart<T> {
    const read = (written: unknown) => {
      // A part that the operator left out comes as null.
      if (written === null && this._isRequired) throw Failure.inSettings(pointer, `${pointer} is missing`);
      return this._read(written ?? undefined);
    };
    return { _pointer: pointer, _read: read };
  }
}

type Any = Pick<Setting<unknown>, "_schema" | "_read" | "_isRequired">;
type WrittenAs<S> = S extends { default(value: infer Written): unknown } ? Written : never;

/** The type that a stage gets: `Infer<typeof settings>`. */
export type Infer<S extends Any> = ReturnType<S["_read"]>;

const plain = <T, Written = T>(schema: Schema) => new Setting<T, Written>(schema, (written) => written as T);

type Bounds = { minimum?: number; maximum?: number };

export function string(
  rules: { pattern?: string; minLength?: number; maxLength?: number } = {},
): Setting<string> {
  return plain({ type: "string", ...rules });
}

export function integer(bounds: Bounds = {}): Setting<number> {
  return plain({ type: "integer", ...bounds });
}

export function number(bounds: Bounds = {}): Setting<number> {
  return plain({ type: "number", ...bounds });
}

export function boolean(): Setting<boolean> {
  return plain({ type: "boolean" });
}

/** One of these words. */
export function oneOf<const Word extends string>(...words: Word[]): Setting<Word> {
  return plain({ type: "string", enum: words });
}

/** Anything at all. */
export function json(): Setting<unknown> {
  return plain({});
}

const SECRET = {
  type: "object",
  properties: { secret: { type: "string" } },
  required: ["secret"],
  additionalProperties: false,
};

/** `{ secret: NAME }`. It can have no default. */
export function secret(): Setting<Secret, never> {
  return plain(SECRET);
}

/** Text, a whole number, a boolean or a secret. A fraction is refused, since 1.10 would become 1.1. */
export function value(): Setting<string | Secret, string> {
  const schema = { ...SECRET, type: ["string", "integer", "boolean", "object"] };
  return new Setting(schema, (written) =>
    typeof written === "object" ? (written as Secret) : String(written),
  );
}

const SPAN = String.raw`([0-9]+(?:\.[0-9]+)?) ?(ms|seconds?|secs?|s|minutes?|mins?|m|hours?|h|days?|d) ?`;
const MILLISECONDS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Such as `90s`, `5m` or `1h 30m`. A stage gets milliseconds. */
export function duration(): Setting<number, string> {
  return new Setting({ type: "string", pattern: `^(${SPAN})+$`, examples: ["5m"] }, (written) => {
    const spans = [...String(written).matchAll(new RegExp(SPAN, "g"))];
    if (spans.map(([whole]) => whole).join("") !== written)
      throw new RangeError(`${written} is not a duration such as 90s or 5m`);
    const size = (unit = "") => (unit === "ms" ? 1 : (MILLISECONDS[unit.charAt(0)] ?? 0));
    return Math.round(spans.reduce((sum, [, count, unit]) => sum + Number(count) * size(unit), 0));
  });
}

/** Permission bits as quoted octal digits, `"0644"`, since YAML's versions disagree on a bare 0644. */
export function mode(): Setting<number, string> {
  return new Setting({ type: "string", pattern: "^0?[0-7]{3,4}$", examples: ["0644"] }, (written) =>
    Number.parseInt(String(written), 8),
  );
}

export function array<T, Written>(
  item: Setting<T, Written>,
  rules: { minItems?: number; maxItems?: number } = {},
): Setting<T[], Written[]> {
  return new Setting({ type: "array", items: item._schema, ...rules }, (written) =>
    (written as unknown[]).map(item._read),
  );
}

/** A map whose keys the operator chooses. */
export function record<T, Written>(
  item: Setting<T, Written>,
): Setting<Record<string, T>, Record<string, Written>> {
  return new Setting({ type: "object", additionalProperties: item._schema }, (written) =>
    mapValues(written as Schema, item._read),
  );
}

/** A map with these keys and no others. */
export function object<Shape extends Record<string, Any>>(
  shape: Shape,
): Setting<{ [Key in keyof Shape]: Infer<Shape[Key]> }, { [Key in keyof Shape]?: WrittenAs<Shape[Key]> }> {
  const properties = mapValues(shape, (field) => field._schema);
  const required = Object.keys(shape).filter((key) => shape[key]?._isRequired);
  return new Setting({ type: "object", properties, required, additionalProperties: false }, (written) => {
    const given = new Map(Object.entries(written as Schema));
    return mapValues(shape, (field, key) => field._read(given.get(key))) as never;
  });
}

function mapValues<From, To>(
  map: Record<string, From>,
  convert: (value: From, key: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, convert(value, key)]));
}
