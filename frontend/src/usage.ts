// What answers used and cost; runtime/usage.py has the other side.
export interface Usage {
  calls: number;
  input: number;
  cached: number;
  output: number;
  cost: number | null;
  seconds: number;
}

const count = (number: number) => number.toLocaleString();

const dollars = (cost: number) =>
  `$${cost.toLocaleString([], cost < 0.1 ? { maximumSignificantDigits: 2 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 })}`;

function duration(seconds: number) {
  const whole = Math.round(seconds);
  return whole < 60
    ? `${Math.max(seconds, 0.1).toFixed(seconds < 10 ? 1 : 0)} s`
    : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

/** Some servers count no tokens, and only some prices are known. */
export function describeUsage({ input, cached, output, cost, seconds }: Usage): string {
  const tokens = `${count(input)} tokens in${cached ? ` (${count(cached)} cached)` : ""}, ${count(output)} out`;
  return [input + output > 0 && tokens, duration(seconds), cost !== null && dollars(cost)].filter(Boolean).join(" · ");
}
