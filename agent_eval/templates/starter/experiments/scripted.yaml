# The agent here is a script, not a model, so this runs at once and for nothing. For a real one, replace it with:
#   - {name: claude-code, model: sonnet}                                   needs ANTHROPIC_API_KEY
#   - {name: basic, model: llama3.2, base_url: "http://localhost:11434/v1"}   any OpenAI-compatible server
hypothesis: The scripted agent follows the guide that it was written to follow. (No model is involved.)
scenarios: [parse-port]
agents:
  - name: scripted
    command: |
      if grep -qs SettingsError AGENTS.md; then error=SettingsError; else error=ValueError; fi
      cat >>settings.py <<END

      def parse_port(text):
          if not text.isdigit():
              raise $error(text)
          return int(text)
      END
treatments: # the control is added for you
  guide: {instructions: house-guide.md}
trials: 10
