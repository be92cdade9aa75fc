import { Failure, http, type Infer, notYet, once, report, s, secrets, secs, wait, workflow } from "garboard";

const check = s.object({
  url: s.string({ pattern: "^https?://" }),
  status: s.integer({ minimum: 100, maximum: 599 }).default(200).describe("The status to expect."),
  contains: s.string().optional().describe("Text that the body must have."),
  token: s.secret().optional().describe("Sent as a bearer token."),
});

const settings = s
  .object({
    checks: s.array(check, { minItems: 1 }).describe("The URLs, which are asked side by side."),
    within: s.duration().default("1m").describe("How long they may take to become healthy."),
  })
  .examples({ checks: [{ url: "https://shop.example.com/healthz" }] });

type Check = Infer<typeof check>;

function ask({ url, contains, token }: Check): http.Exchange {
  const headers = token && { authorization: secrets.join("Bearer ", token) };
  return http.get(url, { headers, timeout: secs(10), discardBody: contains === undefined }).start();
}

/** What is wrong with the answer, if anything. */
function fault({ url, status, contains }: Check, exchange: http.Exchange): string | undefined {
  try {
    const response = exchange.wait();
    if (response.status !== status) return `${url} gave status ${response.status}, not ${status}`;
    if (contains !== undefined && !response.text().includes(contains)) return `${url} lacks "${contains}"`;
    return undefined;
  } catch (error) {
    if (error instanceof Failure && error.mayPass) return `${url}: ${error.message}`;
    throw error;
  }
}

function smokeTest({ checks, within }: Infer<typeof settings>) {
  wait("all URLs to be healthy", { timeout: within, every: secs(2) }, () => {
    const asked = checks.map((check) => [check, ask(check)] as const);
    const faults = asked.flatMap(([check, exchange]) => fault(check, exchange) ?? []);
    return faults.length === 0 || notYet(faults.join("; "));
  });
  const rows = checks.map(({ url, status }) => [url, status]);
  report.table("Healthy", ["URL", "status"], rows);
}

export default workflow({
  name: "smoke-test",
  version: "1.0.0",
  summary: "Waits until URLs answer as they should",
  settings,
  permissions: { http: [{ setting: "/checks/*/url" }] },
  actions: { apply: { summary: "Check the URLs", stages: [once("urls", smokeTest)] } },
});
