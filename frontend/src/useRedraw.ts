import { useReducer } from "preact/hooks";

/** For a component that shows an object which changes in place. */
export const useRedraw = () => useReducer<number, void>((count) => count + 1, 0)[1];
