# The agent here is a script, not a model: it handles empty lists only when AGENTS.md speaks of them.
# The run shows how the harness works, and says nothing about any real agent. It needs no download.
hypothesis: The scripted agent follows the rule that it was written to follow. (No model is involved.)
scenarios: [average, largest]
agents:
  - name: scripted
    command: |
      if grep -qs empty AGENTS.md; then otherwise=None; else otherwise=0; fi
      cat >measures.py <<END
      def average(numbers):
          return sum(numbers) / len(numbers) if numbers else $otherwise

      def largest(numbers):
          return max(numbers) if numbers else $otherwise
      END
      echo "I wrote measures.py."
treatments:
  guide: {instructions: empty-lists.md}
  irrelevant: {instructions: commit-messages.md}
trials: 5
