<?xml version="1.0"?>
<!-- Add these to a stock NodeManager's yarn-site.xml, and put temperature.sh where the path says. -->
<configuration>
  <property>
    <name>yarn.nodemanager.node-attributes.provider</name>
    <value>script</value>
  </property>
  <property>
    <name>yarn.nodemanager.node-attributes.provider.script.path</name>
    <value>/etc/hadoop/temperature.sh</value>
  </property>
  <property>
    <name>yarn.nodemanager.node-attributes.provider.fetch-interval-ms</name>
    <value>2000</value>
  </property>
</configuration>
