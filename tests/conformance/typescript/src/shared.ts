import { Failure, type Infer, report, s } from "garboard";

export const settings = s.object({
  site: s.string().describe("A plain server."),
  mutual: s.string().describe("A server that asks for a client's certificate."),
  open: s.string().describe("A server whose certificate nobody trusts."),
  namespace: s.string().describe("A namespace of the module's own."),
  token: s.secret().describe("Its text is `open sesame`."),
});

export type Settings = Infer<typeof settings>;

/** `functions` are those of the stage's interface that it took to see this. */
export function say(functions: string, ...seen: unknown[]) {
  report.note(`${functions} = ${seen.join(" ")}`);
}

export function code(work: () => unknown): string {
  try {
    work();
    return "no error";
  } catch (error) {
    if (error instanceof Failure) return error.code;
    throw error;
  }
}

export function found<T>(value: T | undefined): T {
  if (value === undefined) throw new Error("it is missing");
  return value;
}
