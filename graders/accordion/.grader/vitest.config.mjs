export default {
  root: ".",
  esbuild: { jsx: "automatic" },
  test: {
    include: [".grader/*.test.tsx"],
    environment: "jsdom",
    globals: true,
    css: true,
    reporters: ["default", "junit"],
    outputFile: "junit.xml",
    testTimeout: 30_000,
  },
};
