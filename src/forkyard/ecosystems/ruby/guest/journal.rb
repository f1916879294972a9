# What the reporters share. forkyard.results.events is the other side.
# It loads no JSON library, since Bundler may have yet to choose that one's version.
module Forkyard
  FOLDER = File.dirname(__dir__)
  REPORT = File.open(File.join(FOLDER, "report"), "ab").tap { |file| file.sync = true }
  SELECTED, DONE = %w[selected done].map do |name|
    File.readlines(File.join(FOLDER, name), chomp: true, encoding: "UTF-8")
  end

  class << self
    def emit(event, fields = {})
      pairs = { event: event }.merge(fields).map { |key, value| %("#{key}":#{encode(value)}) }
      REPORT.write("{#{pairs.join(',')}}\n")
    end

    # Only the outermost runner reports. Any that starts under it is some test's own business.
    def reporting(*separators)
      ENV.delete("FORKYARD_REPORTS")
      marker = File.join(FOLDER, "runner-#{Process.pid}")
      Dir.mkdir(marker) unless File.exist?(marker)
      emit :begin, is_rough: true, separators: separators
      yield.tap { emit :end }
    end

    def unloaded(file, problem)
      emit :begin, is_rough: true
      emit :uncollected, id: file, message: "#{problem.class}: #{problem.message}"
      emit :collected
      emit :end
    end

    def result(id, outcome, problem = nil)
      problem = "#{problem.class}: #{problem.message}" if problem.is_a?(Exception)
      emit :result, id: id, outcome: outcome, message: clean(problem)[0, 500].split.join(" ")
    end

    def wants?(id)
      is_selected = SELECTED.any? { |scope| id.start_with?(scope) && id[scope.size..-1] =~ %r{\A(\z|::|[#/\[])} }
      (is_selected || SELECTED.empty?) && !DONE.include?(id)
    end

    def clean(text)
      text.to_s.dup.force_encoding("UTF-8").scrub.tr("\x00-\x1f", " ")
    end

    private

    def encode(value)
      case value
      when true then "true"
      when Array then "[#{value.map { |item| encode(item) }.join(',')}]"
      else %("#{clean(value).gsub(/["\\]/) { |letter| "\\#{letter}" }}")
      end
    end
  end
end
