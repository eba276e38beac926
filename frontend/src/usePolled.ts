import { useEffect, useState } from "preact/hooks";
import { request } from "./http.ts";

/** The latest answer from an address, asked for again while `goesOn` says so. Call the second value to ask now. */
export function usePolled<T>(url: string, milliseconds: number, goesOn = (_: T) => true) {
  const [value, setValue] = useState<T>();
  const [round, setRound] = useState(0);
  useEffect(() => {
    let timer: number | undefined;
    let isCurrent = true;
    let wait = 100;
    const ask = async () => {
      let isGone = false;
      const fail = (error: any) => void (isGone = error?.status === 404);
      const answer = document.hidden ? undefined : await request<T>(url).catch(fail);
      if (!isCurrent || isGone) return;
      if (answer) setValue(answer);
      // Short work shows at once, and long work costs few requests.
      wait = Math.min(wait * 1.5, milliseconds);
      if (!answer || goesOn(answer)) timer = window.setTimeout(ask, wait);
    };
    ask();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [url, round]);
  return [value, () => setRound((count) => count + 1)] as const;
}
