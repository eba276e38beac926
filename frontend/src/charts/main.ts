// The script that is loaded when a chart is first needed. Until it has drawn a figure, the figure shows its rows.
export {};
