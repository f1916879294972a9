# The reporter for RSpec 3. An example's id is FILE::FULL DESCRIPTION, which outlasts edits to the
# file. One without a description has RSpec's own, FILE[1:2].
require_relative "journal"

module Forkyard
  class RSpecListener
    def self.id(example)
      (@ids ||= {}.compare_by_identity)[example] ||= begin
        file = File.expand_path(example.metadata[:rerun_file_path] || example.file_path).delete_prefix("/testbed/")
        is_unnamed = example.metadata[:description_args].to_a.empty?
        name = Forkyard.clean(is_unnamed ? "#{file}[#{example.metadata[:scoped_id]}]" : "#{file}::#{example.full_description}")
        count = (@counts ||= Hash.new(0))[name] += 1
        count > 1 ? "#{name} ##{count}" : name
      end
    end

    def start(_)
      unless RSpec.world.wants_to_quit
        RSpec.world.example_groups.flat_map(&:descendant_filtered_examples).each do |example|
          Forkyard.emit :found, id: self.class.id(example)
        end
      end
      Forkyard.emit :collected
    end

    def example_started(news)
      Forkyard.emit :start, id: self.class.id(news.example)
    end

    def example_passed(news)
      finish news.example, :passed
    end

    def example_failed(news)
      finish news.example, :failed, news.example.exception
    end

    def example_pending(news)
      result = news.example.execution_result
      finish news.example, result.pending_exception ? :xfailed : :skipped, result.pending_message
    end

    private

    def finish(example, outcome, problem = nil)
      Forkyard.result self.class.id(example), outcome, problem
      Forkyard.emit :stop, id: self.class.id(example)
    end
  end

  module RSpecRun
    def run(*)
      RSpec::Core::Reporter.prepend(RSpecReporter)
      RSpec::Core::FilterManager.prepend(RSpecSelection)
      Forkyard.reporting("[") { super }
    end
  end

  module RSpecReporter
    def initialize(*)
      super
      register_listener RSpecListener.new, :start, :example_started, :example_passed, :example_failed, :example_pending
    end

    def notify_non_example_exception(problem, context)
      file = context[/loading (\S+?)\.?(\s|$)/, 1]
      id = file ? File.expand_path(file).delete_prefix("/testbed/") : context
      Forkyard.emit :uncollected, id: id, message: "#{problem.class}: #{problem.message}"
      super
    end
  end

  module RSpecSelection
    def prune(examples)
      examples.each { |example| RSpecListener.id(example) }
      super.select { |example| Forkyard.wants?(RSpecListener.id(example)) }
    end
  end
end

RSpec::Core::Runner.prepend(Forkyard::RSpecRun)
