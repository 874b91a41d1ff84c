# frozen_string_literal: true

require_relative "../takibi"
require_relative "sql"

module Takibi
  # Sets the middleware up, labels samples by action and job, and marks SQL and rendering.
  class Railtie < Rails::Railtie
    LOOPBACK = ["127.0.0.1", "::1", "::ffff:127.0.0.1"].freeze
    private_constant :LOOPBACK

    # Around all of an action's callbacks.
    module Actions
      private

      def process_action(...)
        Takibi.label(action: "#{self.class.name}##{action_name}") { super }
      end
    end

    # A profile has source code in it, so even in development only this machine may ask.
    def self.local?(request)
      LOOPBACK.include?(request.get_header("REMOTE_ADDR")) &&
        !request.has_header?("HTTP_X_FORWARDED_FOR")
    end

    def self.mark(event, name, &detail)
      ActiveSupport::Notifications.monotonic_subscribe(event) do |_, since, _, _, payload|
        Notes.mark(name, detail.call(payload), (since * 1e9).round) if Control.marks?
      end
    end

    config.takibi = ActiveSupport::OrderedOptions.new

    initializer "takibi.middleware" do |app|
      permit = app.config.takibi.permit
      permit = Railtie.method(:local?) if permit.nil? && Rails.env.development?
      app.middleware.insert(0, Middleware, permit:) if permit
    end

    initializer "takibi.labels" do
      ActiveSupport.on_load(:action_controller) { prepend Actions }
      ActiveSupport.on_load(:active_job) do
        around_perform { |job, block| Takibi.label(job: job.class.name, &block) }
      end
    end

    initializer "takibi.markers" do
      Railtie.mark("sql.active_record", "SQL") do |payload|
        Sql.mask(payload[:sql], payload[:connection]&.adapter_name)
      end
      %w[template partial collection layout].each do |part|
        Railtie.mark("render_#{part}.action_view", "render") { |payload| payload[:identifier] }
      end
    end
  end
end
