# frozen_string_literal: true

require "rails"
require "action_controller/railtie"
require "active_record/railtie"

# A whole Rails application. DATABASE_URL names its database.
class Shop < Rails::Application
  config.root = Dir.pwd
  config.eager_load = true
  config.cache_classes = true
  config.secret_key_base = "only for tests"
  config.logger = Logger.new(nil)
  config.hosts.clear
  routes.append { get "/:action", controller: "orders" }
end
Shop.initialize!

# One action that works, and one that waits.
class OrdersController < ActionController::Base
  def index
    render json: database.select_all("select seq, md5(seq) from seq_1_to_300").to_a
  end

  def slow
    before = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    database.execute("select sleep(0.25)")
    render plain: Process.clock_gettime(Process::CLOCK_MONOTONIC) - before
  end

  private

  def database = ActiveRecord::Base.connection
end

run Shop
