export interface Run {
  /** The environment's name. */
  environment: string;
  /** Such as `apply`. */
  action: string;
  /** The stage's own name. It is empty while stages are listed. */
  stage: string;
  /** The host withholds changes itself, so few stages need to ask. */
  isPlan: boolean;
  /** Which try of the stage this is, from 1. */
  attempt: number;
  /** The nodes that `--nodes` chose, if it was given. */
  chosen: readonly string[] | undefined;
  /** Stages are being listed before the inventory is whole, so a missing node is no mistake. */
  nodesArePending: boolean;
}

/** The run that this call belongs to. */
export const run: Readonly<Run> = {
  environment: "",
  action: "",
  stage: "",
  isPlan: false,
  attempt: 1,
  chosen: undefined,
  nodesArePending: false,
};
